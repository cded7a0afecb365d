"""From columns of cells to ids, numbers, times and item records."""
