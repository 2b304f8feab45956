"""The HTTP API, with a module for each of its topics.

A route's docstring is its description in `/docs` and in the manual, and its function's name is
part of its OpenAPI operation id.
"""
