"""Files to clean rows: the one reader behind the import command and the import route."""

from foldin.ingest.options import ReadOptions, parse_columns
from foldin.ingest.reader import CheckedFile, read_file
from foldin.ingest.report import FileReport
from foldin.ingest.sorting import FeedbackBatch

__all__ = ["CheckedFile", "FeedbackBatch", "FileReport", "ReadOptions", "parse_columns", "read_file"]
