"""The HTTP API, a module for each of its topics."""
