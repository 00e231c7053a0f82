"""Chat back ends and the managed runtime."""
