"""Files to clean rows: the one reader behind the import command and the import route."""

from foldin.ingest.options import ReadOptions, Zeros, parse_pairs
from foldin.ingest.reader import CheckedFile, read_file
from foldin.ingest.refusal import Remedy, as_flag, invalid, remedy, worded
from foldin.ingest.report import FileReport
from foldin.ingest.sorting import FeedbackBatch

__all__ = [
    "CheckedFile",
    "FeedbackBatch",
    "FileReport",
    "ReadOptions",
    "Remedy",
    "Zeros",
    "as_flag",
    "invalid",
    "parse_pairs",
    "read_file",
    "remedy",
    "worded",
]
