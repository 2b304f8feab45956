"""Scanning folders: finding what is new, changed, moved or gone, and taking it in."""
