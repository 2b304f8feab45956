"""What cameras and photo programs wrote about a file: inside it, beside it, and in its name.

Each reader turns one format into `Tags`. `describe.py` calls the readers and joins their tags, and
`dates.py` chooses among the dates.
"""

# Raise this when the readers learn something new. Each index then reads its files' tags again.
TAGS_VERSION = 1
