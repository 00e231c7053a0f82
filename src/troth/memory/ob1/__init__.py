"""A bank as OB1's agent-memory clients see it: projects, visibility, and their review states."""
