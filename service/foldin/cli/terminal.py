"""What the commands share: opening the database, progress bars, tables and ``--json``."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import TYPE_CHECKING, Any, TypeVar

import click

from foldin.errors import FoldinError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from foldin.settings import Settings
    from foldin.store.connection import Database

Model = TypeVar("Model", bound="BaseModel")

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def configure() -> "Settings":
    from foldin.runtime.child import tune_collector
    from foldin.runtime.logs import configure_logs
    from foldin.settings import load_settings

    tune_collector()
    settings = load_settings()
    configure_logs(settings)
    if not os.access(str(files("foldin_core")), os.W_OK):  # numba would keep compiled kernels beside their source
        os.environ.setdefault("NUMBA_CACHE_DIR", str(settings.cache_dir.absolute() / "kernels"))
    return settings


def start(*, serving: bool = False, needs_data: bool = False) -> "tuple[Settings, Database]":
    """Run in the wrong folder, a command would work on a new database. So it says so, or with ``needs_data`` stops."""
    from foldin.startup import open_database

    settings = configure()
    is_new = not settings.database_url and not settings.sqlite_file.exists()
    if is_new and needs_data:
        raise FoldinError("not_found", f"There is no database in {settings.data_dir.absolute()}. Set FOLDIN_DATA_DIR.")
    database = open_database(settings, serving=serving)
    if is_new and not serving:
        click.echo(f"Created a new database in {settings.data_dir.absolute()}", err=True)
    click.get_current_context().call_on_close(database.close)
    return settings, database


def validated(model: type[Model], options: dict[str, Any]) -> Model:
    """The options that were given, checked by the same rules as the API's."""
    from pydantic import ValidationError

    try:
        return model(**{name: value for name, value in options.items() if value is not None and value != ()})
    except ValidationError as error:
        found = error.errors()[0]
        option = f"--{str(found['loc'][0]).replace('_', '-')}: " if found["loc"] else ""
        raise FoldinError("invalid_request", option + found["msg"].removeprefix("Value error, ")) from None


@contextmanager
def progress_bar(label: str, *, counting: bool = False) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the finished share or, when ``counting``, a further number of rows."""
    from rich import progress
    from rich.console import Console

    amount = progress.TextColumn("{task.completed:,.0f} rows") if counting else progress.TaskProgressColumn()
    columns = (progress.TextColumn("{task.description}", markup=False), progress.BarColumn(), amount)
    console = Console(stderr=True)
    with progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(label, total=None if counting else 1)
        yield (lambda rows: bar.advance(task, rows)) if counting else (lambda share: bar.update(task, completed=share))


def print_json(result: object) -> None:
    import orjson

    click.echo(orjson.dumps(result, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: bool = False) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for place, heading in enumerate(headings):
        table.add_column(heading, justify="right" if numeric and place else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)
