"""JSON Lines and JSON arrays of objects."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from foldin.ingest.cells import as_json
from foldin.ingest.formats import limits
from foldin.ingest.formats.table import SAMPLE_ROWS, Selection, Table, joined_sql, numeric_id_sql
from foldin.ingest.formats.text import TextFile
from foldin.ingest.names import ID_FIELDS, field_of
from foldin.ingest.refusal import invalid
from foldin.ingest.report import LISTED_LINES
from foldin.ingest.scratch import Reading, sql_text
from foldin_core.progress import Progress

_KEY = r'\s*"([^"\\]*)"\s*:\s*'
_REMARKS = r"\s*(?:(?://|#|```).*\n\s*)*"
ARRAY_START = re.compile(_REMARKS + r"\[")
JSON_START = re.compile(_REMARKS + r'(\{\s*["\'}]|\[\s*([\[\]{]|$))|.*\n\{\s*"[^"\n]*"\s*:')
"""The last form is JSON Lines whose first line is damaged."""
WRAPPER = re.compile(rf'\s*\{{(?:{_KEY}(?:"[^"]*"|[-+.\w]+|\{{[^{{}}]*\}})\s*,)*{_KEY}\[(?=\s*\{{)')
"""The start of ``{"count": 2, "ratings": [{...``, as an API answers."""
BETWEEN_VALUES = re.compile(r"[\s,]*")
CHUNK_ROWS = 200_000


class JsonTable(Table):
    exact = True

    def __init__(self, text: TextFile, reading: Reading, progress: Progress) -> None:
        self._reading = reading
        start = _array_start(text.head, reading)
        is_lines = start is None and not re.match(r"\s*\{[^\n}]*\n\s*\"", text.head)
        reading.report.format = "jsonl" if is_lines else "json"
        with reading.filling("documents", ["document"]):
            if is_lines:
                for columns in _lines(text, progress):
                    reading.append("documents", columns)
            else:
                reading.append_rows("documents", _walk(text, start or 0, progress))
        (self._count,) = reading.one_row("SELECT count(*) FROM documents")
        self._drop_non_objects()
        keys = reading.db.execute(
            f"""
            SELECT key FROM (
                SELECT line, unnest(keys) AS key, generate_subscripts(keys, 1) AS position
                FROM (SELECT min(line) AS line, json_keys(document) AS keys FROM documents GROUP BY keys)
            ) GROUP BY key ORDER BY min((line, position)) LIMIT {limits.MAX_COLUMNS + 1}
            """
        ).fetchall()
        limits.check_width(len(keys))
        self.names = [key for (key,) in keys]
        if not keys:
            reading.report.settle(0, strict=True)
            raise invalid("The file holds no JSON objects with fields.")
        first = reading.db.execute(
            f"SELECT json_extract_string(document, {self._paths(range(len(keys)))}) FROM documents LIMIT {SAMPLE_ROWS}"
        )
        self.sample = [[cell or "" for cell in cells] for (cells,) in first.fetchall()]

    def load(self, selection: Selection, progress: Progress) -> None:
        used = [at for positions in selection.values() for at in positions]
        cells = []
        for field, positions in selection.items():
            texts = [f"texts[{used.index(at) + 1}]" for at in positions]
            if field in ID_FIELDS:
                exact = f"types[{used.index(positions[0]) + 1}] IN ('VARCHAR', 'UBIGINT', 'BIGINT')"
                texts = [f"CASE WHEN {exact} THEN {texts[0]} ELSE {numeric_id_sql(texts[0])} END"]
            cells.append(joined_sql(texts))
        paths = self._paths(used)
        for chunk in self._chunks(progress):
            self._reading.db.execute(
                f"""
                INSERT INTO cells SELECT line, {", ".join(cells)} FROM (
                    SELECT line, json_extract_string(document, {paths}) AS texts, json_type(document, {paths}) AS types
                    FROM {chunk})
                """
            )
        self._reading.db.execute("DROP TABLE documents")

    def records(self, progress: Progress) -> Iterator[tuple[int, Sequence[Any]]]:
        for chunk in self._chunks(progress):
            for line, document in self._reading.rows(f"SELECT line, document FROM {chunk}"):
                try:
                    record = json.loads(document)
                except (ValueError, RecursionError):
                    self._reading.report.skip("not valid JSON", [line], document)
                else:
                    yield line, [record.get(name) for name in self.names]

    def _chunks(self, progress: Progress) -> Iterator[str]:
        for start in range(0, self._count, CHUNK_ROWS):
            yield f"documents WHERE rowid >= {start} AND rowid < {start + CHUNK_ROWS}"
            progress((start + CHUNK_ROWS) / self._count)

    def _paths(self, positions: Sequence[int]) -> str:
        pointers = ("/" + self.names[at].replace("~", "~0").replace("/", "~1").replace("\0", "") for at in positions)
        return f"[{', '.join(map(sql_text, pointers))}]"

    def _drop_non_objects(self) -> None:
        bad = "NOT (starts_with(document, '{') AND json_valid(document))"
        count, lines, example = self._reading.one_row(
            f"SELECT count(*), min(line, {LISTED_LINES}), arg_min(document, line) FROM documents WHERE {bad}"
        )
        if count:
            self._reading.report.skip("not a JSON object", lines, example, count)
            self._reading.db.execute(f"DELETE FROM documents WHERE {bad}")


def _array_start(head: str, reading: Reading) -> int | None:
    """Where the first element of the file's array is, if it has one."""
    if match := ARRAY_START.match(head):
        return match.end()
    if match := WRAPPER.match(head):
        *beside, _ = re.findall(_KEY, match[0])
        is_row = any(field_of(key, reading.kind) in ID_FIELDS for key in beside)
        if not is_row and not re.search(r"\}[ \t]*\n\s*\{", head):
            return match.end()
    return None


def _lines(text: TextFile, progress: Progress) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for first, block in text.line_blocks(progress):
        lines = (line.strip(" \t,") for line in block.split("\n"))
        documents = np.array([as_json(line) if line.startswith("{'") else line for line in lines], dtype=object)
        filled = np.flatnonzero(documents)
        if len(filled):
            yield filled + first, documents[filled]


def _walk(text: TextFile, start: int, progress: Progress) -> Iterator[tuple[int, str]]:
    """The text of each value from ``start`` on, with the line that it begins on, holding one block at a time."""
    decode = json.JSONDecoder().raw_decode
    blocks = text.blocks(progress)
    buffer, at, line, counted = next(blocks), start, 1, 0
    while True:
        at = gap.end() if (gap := BETWEEN_VALUES.match(buffer, at)) else at
        line, counted = line + buffer.count("\n", counted, at), at
        if start and buffer.startswith("]", at):
            if (buffer[at + 1 :] + next(blocks, "")).lstrip(" \t\n,").startswith(("[", "{")):
                raise invalid(f"More JSON follows the array that ends on line {line}. Import one array per file.")
            return
        try:
            _, end = decode(buffer, at)
        except (ValueError, RecursionError) as error:
            overlong = len(buffer) - at > limits.MAX_LINE_CHARACTERS
            if not overlong and (block := next(blocks, "")):
                buffer, at, counted = buffer[at:] + block, 0, 0
                continue
            if at == len(buffer) and not start:
                return
            reason = getattr(error, "msg", "nested too deeply")
            if overlong and (reason.startswith("Unterminated") or getattr(error, "pos", 0) > len(buffer) - 20):
                raise limits.line_too_long(line) from error
            raise invalid(f"The JSON value that starts on line {line} is damaged or cut short: {reason}.") from error
        yield line, buffer[at:end]
        at = end
