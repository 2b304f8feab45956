"""Models: where their weights come from, and the runtimes that turn views into vectors."""
