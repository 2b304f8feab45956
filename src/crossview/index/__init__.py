"""What is known of a user's files, and searching it."""
