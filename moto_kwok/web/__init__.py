"""The one HTTP server, behind the AWS API and the embedded Kubernetes API."""
