"""Where the functions publish their metrics, and the alarms look for them."""

METRICS_NAMESPACE = "promptgauge"
