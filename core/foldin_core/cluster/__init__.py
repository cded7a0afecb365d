"""Feedback that no process holds whole: it lies in files beside the trainer, and in blocks on Dask workers."""
