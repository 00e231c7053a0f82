"""The gate between a model's calls and the machine."""
