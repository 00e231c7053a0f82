"""The turn loop, its prompt, sessions and traces."""
