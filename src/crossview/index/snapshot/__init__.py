"""What a search reads: arrays that are built from the tables, and open at once."""
