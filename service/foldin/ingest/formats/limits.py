"""The limits on a file's size and shape."""

from foldin.errors import FoldinError

MAX_LINE_CHARACTERS = 1_000_000
MAX_COLUMNS = 2_000
MAX_EXPANSION = 250
"""Real data shrinks 3 to 50 times under deflate; a bomb nears the format's ceiling of 1,032."""
FREE_EXPANSION_BYTES = 32 * 2**20
"""Up to this size any expansion is harmless."""
MAX_WORKBOOK_MEMORY = 2**30


def too_large(detail: str) -> FoldinError:
    return FoldinError("too_large", detail)


def check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise too_large(
            f"The file holds more than the limit of {max_bytes:,} bytes, decompressed. "
            "Split it, or raise FOLDIN_MAX_FILE_BYTES."
        )


def check_expansion(packed: int, unpacked: int, max_bytes: int) -> None:
    check_size(unpacked, max_bytes)
    if unpacked > max(FREE_EXPANSION_BYTES, packed * MAX_EXPANSION):
        raise too_large(
            f"The file decompresses to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If it really is data, import it as uncompressed text."
        )


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise too_large(
            f"The file has more than the limit of {MAX_COLUMNS:,} columns. "
            "If it is a users x items matrix, save it with one row per user and item."
        )


def line_too_long(line: int) -> FoldinError:
    return too_large(
        f"The row on line {line:,} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
        "Put each row on a line of its own."
    )
