"""Turning media files into upright pixels, sound and facts. The user's files are only ever read."""
