"""Serving the flows as Prefect deployments."""
