"""CCLM (Zeng and others, arXiv 2206.00621): one fusion model for a picture and its caption, or for two sentences."""
