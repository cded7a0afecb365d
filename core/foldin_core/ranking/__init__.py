"""From what the signals say of a user to an ordered list."""
