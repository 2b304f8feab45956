"""Work on a whole index: forgetting files, changing its model, checking and repairing it."""
