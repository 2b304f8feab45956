"""One file for each recipe: its data, its method and its presets."""
