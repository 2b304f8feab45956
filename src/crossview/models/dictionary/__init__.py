"""A dictionary from many languages into English, which helps a text tower that knows English best.

The default model comes with one. `dictionary.py` says what it does to a query, and
`crossview train cross-view --task dictionary` compiles one.
"""
