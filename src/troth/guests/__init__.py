"""What other agents may do with troth: use its memory, and be held to its rules."""
