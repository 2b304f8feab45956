"""The index on the disk: its settings, its tables, and the migration between formats."""
