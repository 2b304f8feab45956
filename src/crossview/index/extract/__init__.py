"""The extractors. Each derives one kind of row from a file, and keeps those rows in a table."""
