"""Finding and ranking."""
