"""Training jobs: when they start, who runs them, and what they read and store."""
