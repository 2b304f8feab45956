"""CCLM (Zeng and others, arXiv 2206.00621), which is the recipe `cross-view`.

One fusion model reads a picture and its caption, or a sentence and its translation.
"""
