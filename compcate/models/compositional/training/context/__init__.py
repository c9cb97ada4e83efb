"""Finding the context."""
