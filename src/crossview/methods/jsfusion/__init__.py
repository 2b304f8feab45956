"""JSFusion (Yu, Kim and Kim, arXiv 1808.02559): a clip and a sentence, scored over the grid of all frame-word pairs."""
