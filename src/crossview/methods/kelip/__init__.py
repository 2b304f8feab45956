"""KELIP (Ko and Gu, arXiv 2203.14463): a masked autoencoder, then multi-crop contrast in two languages."""
