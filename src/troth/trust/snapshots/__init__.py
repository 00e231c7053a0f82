"""What the workspace held, what changed it, and how to put it back."""
