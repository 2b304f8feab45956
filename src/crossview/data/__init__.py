"""Manifests, folders and benchmark layouts, read into typed rows."""
