"""Keeping a long session inside the model's window."""
