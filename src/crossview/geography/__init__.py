"""The world's towns, regions and countries: where they are, and what they are called.

The data files here are made by scripts/gazetteer/build.py, and NOTICE credits their sources.
"""
