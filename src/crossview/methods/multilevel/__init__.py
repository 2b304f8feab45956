"""Multi-level feature optimisation (Qian and others, arXiv 2108.02183): video features, learned without labels."""
