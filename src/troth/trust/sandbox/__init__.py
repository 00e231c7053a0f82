"""Confining a command with the isolation that the system already has."""
