"""The results that the user marked as right or wrong, in a plain file beside the index."""
