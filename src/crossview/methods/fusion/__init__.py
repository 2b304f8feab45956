"""Multimodal fusion (Xu, Zhu and Clifton, arXiv 2206.06488), which is the recipe `fusion`.

Its network joins frames, sound and words by any of the survey's six patterns. The patterns
themselves are building blocks, and lie in `crossview.nn`.
"""
