"""Reading a shell command, running it, and checking what it did."""
