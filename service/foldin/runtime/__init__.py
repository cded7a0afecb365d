"""What any process needs: child processes, the disk cache, logs and metrics."""
