"""Protocols turned into calls, and events into protocols."""
