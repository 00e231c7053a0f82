"""Hermes Agent: the plugin, its installer, and what answers its requests."""
