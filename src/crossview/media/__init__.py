"""Turning media files into upright pixels, sound and facts. The user's files are only ever read."""

# Raise this when some files begin to give other pictures or sound, and teach `misread.py` which.
# Each index then encodes those again, and nothing that was cached from a file is used any longer.
DECODER_VERSION = 1
