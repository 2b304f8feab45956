"""Compiling a dictionary for a frozen text tower, from text alone. This is not in the paper.

`recipe.py` gives the steps. `crossview.models.dictionary` is what reads the result.
"""
