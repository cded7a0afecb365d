"""``foldin import``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from foldin.cli import terminal
from foldin.rules import Kind

if TYPE_CHECKING:
    from foldin.times import DateOrder

_SHOWN_LINES = 5


@click.command("import")
@click.argument("kind", type=click.Choice(get_args(Kind)))
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--columns", help="Header names or positions from 1, like user_id=CustomerID,item_id=2.")
@click.option("--type", "event_type", help="The event type, for a file without such a column.")
@click.option("--encoding", help="Overrides the detected one.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For dates like 01/02/2024.")
@click.option("--strict", is_flag=True, help="Store nothing from a file that has a bad row.")
@click.option(
    "--sync", is_flag=True, help="For a feed of all items: hide those that it lacks, and show those that return."
)
@click.option("--force", is_flag=True, help="Sync even if that hides over half of the items.")
@terminal.json_option
def load(
    kind: Kind,
    files: tuple[Path, ...],
    columns: str | None,
    event_type: str | None,
    encoding: str | None,
    date_order: "DateOrder | None",
    strict: bool,
    sync: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Load ratings, events or items from files, also beside a running server.

    Reads delimited text, JSON Lines, JSON arrays, Parquet and xlsx, plain or gzipped. Running it again is safe.
    """
    from foldin.ingest import ReadOptions, parse_columns
    from foldin.transfer.importing import import_file

    options = ReadOptions(parse_columns(columns or ""), event_type, encoding, date_order, strict, sync, force)
    if sync and len(files) > 1:
        raise click.ClickException("--sync takes one file with all items: each would hide those of the others.")
    if stream := next((path for path in files if not path.is_file()), None):
        raise click.ClickException(f"{stream} is a pipe or a device. Save it to a file first: it is read twice.")
    settings, database = terminal.start()
    database.close()  # it is migrated, and each import opens its own
    reports = []
    for path in files:
        with terminal.progress_bar(f"Importing {path.name}") as show:
            reports.append({"file": str(path), **import_file(settings, kind, path, path.name, options, show)})
        if not as_json:
            click.echo(_summary(reports[-1]))
    if as_json:
        terminal.print_json(reports[0] if len(reports) == 1 else reports)


def _summary(report: dict[str, Any]) -> str:
    lines = [
        f"{report['file']}: imported {report['accepted']:,} {report['kind']} from {report['rows']:,} rows"
        f" ({report['changed']:,} new or changed)",
        f"  read as {', '.join(filter(None, [report['format'], report['encoding']]))}",
    ]
    if report["columns"]:
        lines.append(f"  columns: {', '.join(f'{field} = {source}' for field, source in report['columns'].items())}")
    if report["rating_scale"]:
        lines.append(f"  rating scale: {report['rating_scale']}")
    if report["hidden"]:
        lines.append(f"  hid {report['hidden']:,} items that the feed lacks")
    if report["duplicates"]:
        lines.append(f"  {report['duplicates']:,} rows repeat another")
    lines += [f"  {_skipped(**cause)}" for cause in report["skipped_by_cause"]]
    lines += [f"  note: {note}" for note in report["notes"]]
    # Headers and cells come from the file, and must not drive the terminal.
    return "\n".join("".join(char if char.isprintable() else " " for char in line) for line in lines)


def _skipped(cause: str, count: int, lines: list[int], example: str) -> str:
    shown = ", ".join(map(str, lines[:_SHOWN_LINES])) + (", ..." if count > _SHOWN_LINES else "")
    such_as = f", such as {example!r}" if example else ""
    where = f" ({'line' if count == 1 else 'lines'} {shown})" if lines else ""
    return f"skipped {count:,}: {cause}{such_as}{where}"
