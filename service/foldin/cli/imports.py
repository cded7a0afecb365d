"""``foldin import``."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import click

from foldin.cli import terminal
from foldin.errors import FoldinError
from foldin.rules import Kind

_SHOWN_LINES = 5
_PURCHASES_SKIPPED = 3
"""An exit status. 1 is a refusal, and 2 a mistake in the command line."""


@click.command("import")
@click.argument("kind", type=click.Choice(get_args(Kind)))
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--columns", help="Header names or positions from 1, like user_id=CustomerID,item_id=2.")
@click.option("--type", help="The event type, for a file without such a column.")
@click.option("--types", help="What the file's event types are, like addtocart=cart,search=. An empty one is left out.")
@click.option("--user", help="Whose feedback a file with no column of users is.")
@click.option("--zeros", help="What ratings of 0, or of a lone -1, are: ratings, events (views) or skip.")
@click.option("--header", is_flag=True, help="The first row names the columns, though it looks like data.")
@click.option("--encoding", help="Overrides the detected one.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For dates like 01/02/2024.")
@click.option("--strict", is_flag=True, help="Store nothing from a file that has a bad row.")
@click.option("--allow-skipped", is_flag=True, help="Exit with status 0, not 3, although purchases were skipped.")
@click.option(
    "--sync", is_flag=True, help="For a feed of all items: hide those that it lacks, and show those that return."
)
@click.option("--force", is_flag=True, help="Sync even if that hides over half of the items.")
@click.option("--dry-run", is_flag=True, help="Report, and store nothing.")
@terminal.json_option
def load(kind: Kind, files: tuple[Path, ...], as_json: bool, allow_skipped: bool, **given: Any) -> None:
    """Load ratings, events or items from files, also beside a running server.

    Reads delimited text, JSON Lines, JSON arrays, Parquet and xlsx, plain or gzipped. Running it again is safe.
    """
    from foldin.ingest import worded
    from foldin.schemas.import_options import ImportOptions
    from foldin.transfer.importing import import_file

    options = terminal.validated(ImportOptions, given).read_options()
    if options.sync and len(files) > 1:
        raise click.ClickException("--sync takes one file with all items: each would hide those of the others.")
    if stream := next((path for path in files if not path.is_file()), None):
        raise click.ClickException(f"{stream} is a pipe or a device. Save it to a file first: it is read twice.")
    settings, database = terminal.start()
    database.close()  # it is migrated, and each import opens its own
    reports = []
    for path in files:
        with terminal.progress_bar(f"Importing {path.name}") as show:
            try:
                reports.append({"file": str(path), **import_file(settings, kind, path, path.name, options, show)})
            except FoldinError as error:
                if not (facts := error.facts):
                    raise
                words = worded(facts["cause"], facts["remedies"], facts["columns"], _as_flag)
                raise FoldinError(error.code, f"{path.name}: {words}") from None
        if not as_json:
            click.echo(_summary(reports[-1]))
    if as_json:
        terminal.print_json(reports[0] if len(reports) == 1 else reports)
    if (lost := sum(report["skipped_purchases"] for report in reports)) and not allow_skipped:
        outcome = "would be skipped, and the rest stored" if options.dry_run else "were skipped; the rest is stored"
        click.echo(f"Purchases ({lost:,} rows) {outcome}. To accept that, give --allow-skipped.", err=True)
        raise click.exceptions.Exit(_PURCHASES_SKIPPED)


def _as_flag(remedy: Mapping[str, Any]) -> str:
    flag, value = remedy["option"].replace("_", "-"), remedy["value"]
    return {"true": f"--{flag}", "false": f"no --{flag}"}.get(value, f"--{flag} {shlex.quote(value)}")


def _summary(report: dict[str, Any]) -> str:
    done, changed = (
        ("would import", "") if report["dry_run"] else ("imported", f" ({report['changed']:,} new or changed)")
    )
    lines = [
        f"{report['file']}: {done} {report['accepted']:,} {report['kind']} from {report['rows']:,} rows{changed}",
        f"  read as {', '.join(filter(None, [report['format'], report['encoding']]))}",
    ]
    if report["columns"]:
        lines.append(f"  columns: {', '.join(f'{field} = {source}' for field, source in report['columns'].items())}")
    if renamed := [f"{name} = {kind or 'left out'}" for name, kind in report["types"].items() if name.lower() != kind]:
        lines.append(f"  types: {', '.join(renamed)}")
    lines.append(
        "  "
        + ", ".join(f"{report[name]:,} {name}" for name in ("users", "items") if report[name])
        + "; the first rows:"
    )
    lines += [
        "    " + "  ".join(f"{name}: {cell}" for name, cell in row.items() if cell is not None)[:200]
        for row in report["first_rows"]
    ]
    if report["rating_scale"]:
        lines.append(f"  rating scale: {report['rating_scale']}")
    if report["hidden"]:
        lines.append(f"  {report['hidden']:,} items that the feed lacks are hidden by this")
    if report["duplicates"]:
        fate = "were merged with another of their id" if report["kind"] == "items" else "repeat another"
        lines.append(f"  {report['duplicates']:,} rows {fate}")
    lines += [f"  {_skipped(**cause)}" for cause in report["skipped_by_cause"]]
    lines += [f"  note: {note}" for note in report["notes"]]
    lines += [f"  to {each['purpose']}, give {_as_flag(each)}" for each in report["remedies"]]
    # Headers and cells come from the file, and must not drive the terminal.
    return "\n".join("".join(char if char.isprintable() else " " for char in line) for line in lines)


def _skipped(cause: str, count: int, lines: list[int], example: str) -> str:
    shown = ", ".join(map(str, lines[:_SHOWN_LINES])) + (", ..." if count > _SHOWN_LINES else "")
    such_as = f", such as {example!r}" if example else ""
    where = f" ({'line' if count == 1 else 'lines'} {shown})" if lines else ""
    return f"skipped {count:,}: {cause}{such_as}{where}"
