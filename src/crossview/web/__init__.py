"""The HTTP API and the page, thin over the public Python API."""
