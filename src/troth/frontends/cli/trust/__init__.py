"""`troth trust`."""
