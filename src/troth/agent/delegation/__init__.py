"""A goal as a graph of steps, each done by a specialist in a session of its own."""
