"""Multimodal fusion (Xu, Zhu and Clifton, arXiv 2206.06488): a network with any of the survey's six patterns."""
