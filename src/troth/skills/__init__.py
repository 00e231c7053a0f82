"""Playbooks in the Agent Skills format, and a workspace's own instructions."""
