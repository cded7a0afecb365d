"""``foldin keys``."""

from typing import Literal

import click

from foldin.cli import terminal


@click.group()
def keys() -> None:
    """Manage API keys. A running server follows at once."""


@keys.command()
@click.argument("label", metavar="[NAME]", required=False)
@click.option("--name", help="What the key is for; the same as the argument.")
@click.option("--role", type=click.Choice(["admin", "server", "public"]), default="server", help="What the key may do.")
@terminal.json_option
def create(label: str | None, name: str | None, role: Literal["admin", "server", "public"], as_json: bool) -> None:
    """Make a key and show it, this once."""
    from foldin.schemas.descriptions import describe_key
    from foldin.schemas.fields import check_id
    from foldin.store.api_keys import create_key

    try:
        name = check_id(name or label or role)
    except ValueError:
        raise click.BadParameter("a name has 1 to 256 characters, and no control characters") from None
    with terminal.start()[1].write() as tx:
        key, secret = create_key(tx, name, role)
    if as_json:
        terminal.print_json({**describe_key(key), "key": secret})
    else:
        click.echo(f"Made the {role} key {key.id}. It is shown this once:", err=True)
        click.echo(secret)


@keys.command("list")
@terminal.json_option
def show(as_json: bool) -> None:
    """List the keys, without their secrets."""
    from foldin.schemas.descriptions import describe_key
    from foldin.store.api_keys import list_keys

    with terminal.start()[1].read() as tx:
        found = [describe_key(key) for key in list_keys(tx)]
    if as_json:
        terminal.print_json({"items": found})
    else:
        terminal.print_table(["Id", "Name", "Role", "Created"], [list(map(str, key.values())) for key in found])


@keys.command()
@click.argument("key_id", metavar="ID")
@terminal.json_option
def revoke(key_id: str, as_json: bool) -> None:
    """Revoke a key and every token that it made."""
    from foldin.store.api_keys import revoke_key

    with terminal.start()[1].write() as tx:
        revoke_key(tx, key_id)
    if as_json:
        terminal.print_json({"accepted": 1, "seq": tx.seq})
    else:
        click.echo(f"Revoked {key_id}.")
