"""Runs inside Hermes, and imports nothing of troth."""
