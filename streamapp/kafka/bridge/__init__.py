"""`feed kafka`: from your own topics to the input topics, exactly once."""
