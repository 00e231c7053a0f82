"""`troth memory`."""
