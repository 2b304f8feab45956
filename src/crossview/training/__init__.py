"""The Recipe interface, and the one loop that trains every recipe."""
