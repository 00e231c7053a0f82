"""Record, recall, review and forget."""
