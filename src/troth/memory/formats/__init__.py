"""Readers for other programs' files. `detect.read` picks one."""
