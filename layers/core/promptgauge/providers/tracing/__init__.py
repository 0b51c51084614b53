"""Makes a transcript of an app's OpenTelemetry spans."""
