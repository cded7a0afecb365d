"""Rows to files, as a stream of bytes."""

from foldin.export.formats import MEDIA_TYPES, Format, encode, format_of
from foldin.export.text import ColumnType

__all__ = ["MEDIA_TYPES", "ColumnType", "Format", "encode", "format_of"]
