"""From what the user asks to a list of hits."""
