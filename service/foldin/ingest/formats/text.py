"""A file as blocks of text with LF line ends."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

import chardet

from foldin.ingest.formats.limits import MAX_LINE_CHARACTERS, line_too_long
from foldin.ingest.refusal import invalid, remedy
from foldin_core.progress import Progress, unwatched

ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "cp1252", "gb18030", "utf-16", "utf-16-le", "utf-16-be"]
SAMPLE_BYTES = 2**24
NAME_THE_ENCODING = remedy("name its encoding, such as utf-8, latin-1 or shift_jis", "encoding", "NAME")


class TextFile:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self._path = path
        try:
            self.encoding = codecs.lookup(encoding or _encoding_of(path)).name
            self.head = next(self.blocks(unwatched), "")
        except (LookupError, ValueError) as error:
            raise invalid(f"{encoding!r} is not a known text encoding.", NAME_THE_ENCODING) from error
        if self.head.count("\0") > len(self.head) // 20:
            raise invalid(f"The file is not {self.encoding} text.", NAME_THE_ENCODING)

    def blocks(self, progress: Progress) -> Iterator[str]:
        """The text in pieces no longer than a line may be."""
        size = self._path.stat().st_size
        with self._path.open("rb") as raw, io.TextIOWrapper(raw, self.encoding) as file:
            try:
                while block := file.read(MAX_LINE_CHARACTERS):
                    block.encode()  # some codecs let through halves of surrogate pairs, which are not text
                    # Files that were joined end to end have a byte-order mark at the start of each part.
                    yield block.removeprefix("\ufeff").replace("\n\ufeff", "\n")
                    progress(raw.tell() / size)
            except UnicodeError as error:
                cause = f"The file is not {self.encoding} text throughout ({error})."
                raise invalid(cause, NAME_THE_ENCODING) from error

    def line_blocks(self, progress: Progress) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, each ending in LF, with the number of the first."""
        line, rest = 1, ""
        for block in self.blocks(progress):
            first_end = block.find("\n")
            if len(rest) + (first_end if first_end >= 0 else len(block)) > MAX_LINE_CHARACTERS:
                raise line_too_long(line)
            lines, end, rest = (rest + block).rpartition("\n")
            if end:
                yield line, lines + end
                line += lines.count("\n") + 1
        if rest := rest.rstrip("\x1a\0"):  # DOS's end-of-file mark
            yield line, rest + "\n"


def _encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        found = chardet.detect(file.read(SAMPLE_BYTES), max_bytes=SAMPLE_BYTES, include_encodings=ENCODINGS)["encoding"]
    return "utf-8" if found is None or found.lower() in ("ascii", "utf-8-sig") else found
