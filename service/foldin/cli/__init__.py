"""The ``foldin`` command. Each subcommand imports what it needs when it runs, so that ``--help`` is instant."""

from typing import Any

import click

from foldin.cli import exports, imports, keys, serving, training
from foldin.errors import FoldinError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FoldinError as error:
            raise click.ClickException(error.detail) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="foldin")
def main() -> None:
    """A REST recommendation service. Try `foldin demo`.

    Settings are FOLDIN_* environment variables. Data is kept in ./foldin-data unless they say otherwise.
    """


for command in (
    serving.serve,
    serving.demo,
    imports.load,
    exports.export,
    training.train,
    training.evaluate,
    keys.keys,
):
    main.add_command(command)
