"""Noticing what went wrong in a turn, and learning from what put it right."""
