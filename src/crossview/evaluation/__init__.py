"""Measure a model on captions and labels, through the same ranking that a search uses.

The public functions are `tasks.evaluate`, `classify.classify` and `predict.predict`. Below them:

- `items` and `row_inputs` turn files into vectors and into a network's inputs.
- `measures`, `heads`, `probes` and `reranking` score the rows and rank their right answers.
- `metrics` holds the formulas, and `comparison` judges by them whether training gained anything.
- `results` and `report` turn the figures into tables and HTML.
"""
