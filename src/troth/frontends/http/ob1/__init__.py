"""OB1's agent-memory API, under /ob1/."""
