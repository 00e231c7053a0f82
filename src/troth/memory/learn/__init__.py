"""Turning what was said into memories, and keeping those consistent."""
