"""Settings, errors, events and limits."""
