"""`troth serve`."""
