"""``foldin serve`` and ``foldin demo``."""

import json
import math
import os
import signal
import socket
import sys
import tempfile
import threading
import traceback
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import click

from foldin.cli import terminal

if TYPE_CHECKING:
    from foldin.settings import Settings

_host_option = click.option("--host", default="127.0.0.1", help="The address to listen on.")
_port_option = click.option("--port", default=8000, type=click.IntRange(0, 65535), help="0 takes any free port.")

_DRAIN_SECONDS = 20


@click.command()
@_host_option
@_port_option
@click.option("--workers", default=1, type=click.IntRange(1), help="Server processes, at most one for each core.")
def serve(host: str, port: int, workers: int) -> None:
    """Migrate the database, load it and serve."""
    from foldin.runtime.child import ChildFailed, run_in_child

    listener, url = _listen(host, port)
    settings = terminal.configure()
    if workers == 1:
        greeting = _prepare(settings, url)
    else:  # this process will only watch the workers, and need not keep the database's libraries in memory
        try:
            greeting = run_in_child(_prepare, settings, url, wanted=lambda _: True, polite=False)
        except ChildFailed as failure:
            raise click.ClickException(f"Cannot start: {failure}") from None
    click.echo(greeting)
    _run(settings, listener, workers)


def _prepare(settings: "Settings", url: str, _report: object = None) -> str:
    """Migrate the database, make the admin key if there is none, and return what to tell the user."""
    from foldin.access.admin_key import admin_key_file, load_admin_key
    from foldin.startup import open_database

    import_module("foldin.api.app")  # a broken installation fails here, and not in each worker
    database = open_database(settings, serving=True)
    database.close()
    key, is_new = load_admin_key(settings)
    greeting = f"foldin is serving {database.description} at {url} (the dashboard; the API is at {url}/docs)"
    if is_new:
        greeting += f"\nYour admin key, shown this once and kept in {admin_key_file(settings)}:\n\n    {key}\n"
    return greeting


@click.command()
@_host_option
@_port_option
def demo(host: str, port: int) -> None:
    """Serve a generated sample from a temporary database."""
    from foldin.access.admin_key import load_admin_key
    from foldin.cli import sample, sample_traffic
    from foldin.ingest import ReadOptions
    from foldin.schemas.training_options import TrainingOptions
    from foldin.training.jobs import train_and_wait
    from foldin.transfer.importing import import_file

    listener, url = _listen(host, port)
    with tempfile.TemporaryDirectory(prefix="foldin-demo-") as folder:
        for name in ("FOLDIN_DATABASE_URL", "FOLDIN_RATING_SCALE"):  # the demo must never touch real data
            os.environ.pop(name, None)
        os.environ["FOLDIN_DATA_DIR"] = folder
        settings, database = terminal.start(serving=True)
        click.echo("Training on generated ratings of invented films. The first run also compiles, which takes a while.")
        # Imported only now that numba knows where to cache. It compiles while the training does.
        threading.Thread(target=import_module("foldin.memory.kernels").get_kernels_ready, daemon=True).start()
        for kind, path in (paths := sample.write_files(Path(folder))).items():
            import_file(settings, kind, path, path.name, ReadOptions(), lambda _: None)
        with terminal.progress_bar("Training") as report:
            job = train_and_wait(database, settings, TrainingOptions(), report)
        if job.error:
            raise click.ClickException(job.error)
        with database.write() as tx:
            sample_traffic.add_traffic(tx, json.loads(paths["ratings"].read_text()))
        click.echo(sample.tour(url, load_admin_key(settings)[0]))
        _run(settings, listener, 1)


def _listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Before anything else, so that a busy port fails at once and an early request waits instead of failing."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn raises it again once it has drained
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
        raise click.ClickException(
            f"Cannot listen on {host}:{port} ({cause}). Give another --port or --host."
        ) from None
    # The kernel then holds little of an answer, so that a client who reads slowly is seen to be reading.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 2**17)
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    return listener, f"http://{shown}:{listener.getsockname()[1]}"


def _start_worker() -> object:
    """A worker that cannot start would fail again each time that it was replaced, so it stops the server."""
    from uvicorn.config import STARTUP_FAILURE

    try:
        from foldin.api.app import create_app

        return create_app()
    except Exception:
        traceback.print_exc()
        os._exit(STARTUP_FAILURE)


def _run(settings: "Settings", listener: socket.socket, workers: int) -> None:
    import uvicorn
    from uvicorn.supervisors import Multiprocess

    from foldin.runtime.cache import scratch_folder
    from foldin.runtime.metrics import MULTIPROCESS_VARIABLE

    config = uvicorn.Config(
        "foldin.cli.serving:_start_worker",
        factory=True,
        workers=workers,
        lifespan="on",
        http="foldin.api.http.protocol:Protocol",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,  # the application does this, and only for requests that need it
        server_header=False,
        timeout_keep_alive=math.ceil(settings.keep_alive),
        timeout_graceful_shutdown=_DRAIN_SECONDS,
        timeout_worker_healthcheck=60,
    )
    if workers == 1:
        uvicorn.Server(config).run([listener])
        return
    with scratch_folder(settings) as folder:
        (folder / "metrics").mkdir()
        os.environ[MULTIPROCESS_VARIABLE] = str(folder / "metrics")
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
    if any(process.exitcode == uvicorn.config.STARTUP_FAILURE for process in supervisor.processes):
        sys.exit(uvicorn.config.STARTUP_FAILURE)
