"""One package for each published method: its modules and losses. Methods do not import each other."""
