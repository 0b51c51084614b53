"""What the API and the web app share: sign-in, error statuses, and the services behind their routes."""
