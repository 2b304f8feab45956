"""Measuring a model on captions and labels, through the ranking that search uses."""
