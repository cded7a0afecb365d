"""Feedback that no process holds whole: it lies in files beside the trainer, and in blocks on Dask workers."""

from foldin_core.cluster.sharded import ShardedHistories

__all__ = ["ShardedHistories"]
