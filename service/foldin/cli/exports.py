"""``foldin export``."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foldin.cli import terminal
from foldin.errors import FoldinError

if TYPE_CHECKING:
    from foldin.export import Format
    from foldin.transfer.exporting import Exporter, ExportKind

_file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


@click.group()
def export() -> None:
    """Write data, vectors or lists to a .csv, .jsonl or .parquet file."""


def _add_stored(kind: "ExportKind", summary: str) -> None:
    @export.command(kind, help=summary)
    @_file_argument
    @terminal.json_option
    def command(file: Path, as_json: bool) -> None:
        _write(file, as_json, lambda exporter, file_format: exporter.stored(kind, file_format))


_add_stored("ratings", "Write every rating.")
_add_stored("events", "Write every event.")
_add_stored("items", "Write every item record.")
_add_stored("vectors", "Write every item's and user's vectors.")
_add_stored("results", "Write what the lists have earned, by day, placement and variant.")
_add_stored("credits", "Write every click and purchase that a list is credited with.")
_add_stored("impressions", "Write which items each user was shown lately.")


@export.command()
@_file_argument
@click.option("--users", type=click.File(encoding="utf-8-sig"), help="A text file with one user id on each line.")
@click.option("-n", "--n", type=int, help="Items in each list: 10 by default.")
@click.option("--placement", help="Take the options from this placement, and count the lists in its results.")
@click.option("--offset", type=int, help="How many to skip first.")
@click.option("--strategy", help="best (the default), rating, user_cf, item_cf, popular, trending or together.")
@click.option("--similarity", help="For the CF strategies: cosine, pearson or euclidean.")
@click.option("--neighbors", type=int, help="For the CF strategies: the K of top-K.")
@click.option("--plain", is_flag=True, default=None, help="For the CF strategies: the textbook formula.")
@click.option("--category", multiple=True, help="Only items in this category. Repeatable.")
@click.option("--category-match", help="any (the default) or all.")
@click.option("--exclude-category", multiple=True, help="No items in this category. Repeatable.")
@click.option("--filter", help="Such as 'price < 5 AND stock > 0'.")
@click.option("--q", help="Words that the title, the categories or the id must hold.")
@click.option("--boost", help="""JSON, like '[{"filter": "brand = Acme", "factor": 2}]'.""")
@click.option("--pin", help="""JSON, like '[{"item_id": "42", "position": 1}]'.""")
@click.option("--limit-per", help="""JSON, like '{"brand": 2}'.""")
@click.option("--exclude", multiple=True, help="An item to leave out. Repeatable.")
@click.option("--include-seen", multiple=True, help="rating, an event type or all. Repeatable.")
@click.option("--only-seen", is_flag=True, default=None, help="Only what --include-seen lets back in.")
@click.option("--items", multiple=True, help="An item that counts as everyone's latest feedback. Repeatable.")
@click.option("--at", help="The moment that the lists are for; now by default.")
@click.option("--diversity", type=float, help="From 0 to 1: trades rank for variety.")
@click.option("--rotation", type=float, help="From 0 to 1: how far items sink that a user was shown.")
@click.option("--explain", is_flag=True, default=None, help="Add the liked items that gave most of each score.")
@click.option("--details", is_flag=True, default=None, help="Add titles, descriptions, categories and metadata.")
@terminal.json_option
def recommendations(file: Path, users: Iterator[str] | None, as_json: bool, **given: Any) -> None:
    """Write the lists of all or some users, from one model version."""
    from foldin.schemas.list_options import ListOptions

    options = terminal.validated(ListOptions, given)
    user_ids = None if users is None else _user_ids(users)
    _write(file, as_json, lambda exporter, file_format: exporter.lists(user_ids, options, file_format))


def _user_ids(lines: Iterator[str]) -> list[str]:
    from foldin.schemas.fields import check_id

    try:
        user_ids = [check_id(line.strip()) for line in lines if line.strip()]
    except ValueError as error:
        raise FoldinError("invalid_file", f"--users: give UTF-8 text with one id on each line ({error}).") from None
    return list(dict.fromkeys(user_ids[1:] if user_ids[:1] == ["user_id"] else user_ids))


def _write(file: Path, as_json: bool, produce: "Callable[[Exporter, Format], Iterator[bytes]]") -> None:
    """Through a temporary file, so that a failure never leaves half an export under the real name."""
    from foldin.export import format_of
    from foldin.transfer.exporting import Exporter

    file_format, sizes = format_of(file), []
    if not file.absolute().parent.is_dir():
        raise click.ClickException(f"There is no folder {file.parent}.")
    settings, database = terminal.start(needs_data=file.exists())  # or an empty export would replace a real one
    partial = file.with_name(f".{file.name}.partial")
    try:
        with terminal.progress_bar(f"Writing {file.name}", counting=True) as show, partial.open("wb") as output:

            def count(rows: int) -> None:
                sizes.append(rows)
                show(rows)

            output.writelines(produce(Exporter(database, settings, count), file_format))
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    if as_json:
        terminal.print_json({"file": str(file), "format": file_format, "rows": sum(sizes)})
    else:
        click.echo(f"{file}: wrote {sum(sizes):,} rows")
