"""Finding identical files, copies of one photo, and videos that share footage."""
