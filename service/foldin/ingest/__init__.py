"""Files to clean rows: the one reader behind the import command and the import route."""

from foldin.ingest.options import ReadOptions, Zeros
from foldin.ingest.reader import CheckedFile, read_file
from foldin.ingest.refusal import Remedy, invalid, remedy, worded
from foldin.ingest.sorting import FeedbackBatch

__all__ = ["CheckedFile", "FeedbackBatch", "ReadOptions", "Remedy", "Zeros", "invalid", "read_file", "remedy", "worded"]
