"""A Dask scheduler and workers on loopback, each a real process in a folder of its own."""

import json
import subprocess
import sys

from distributed import Client

from tests.support.site import eventually

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self._folder, self._processes = folder, []
        announcement = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", announcement)
        eventually(lambda: announcement.exists() and announcement.read_text().endswith("}"))
        self.address = json.loads(announcement.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def add_workers(self, count):
        """Without a nanny, so that one that is killed stays dead."""
        wanted = len(self.client.nthreads()) + count
        workers = [self._start("worker", self.address, "--no-nanny", "--nthreads", 1) for _ in range(count)]
        self.client.wait_for_workers(wanted, timeout=120)
        return workers

    def blocks(self):
        """How many blocks of feedback each worker holds."""
        return [sum(key.startswith("block-") for key in keys) for keys in self.client.has_what().values()]

    def _start(self, *arguments):
        folder = self._folder / f"{arguments[0]}-{len(self._processes)}"
        folder.mkdir()
        with (folder / "log").open("wb") as log:
            command = [sys.executable, "-m", "dask", *map(str, arguments), *_LOOPBACK]
            self._processes.append(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
        return self._processes[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        for process in self._processes:
            process.kill()
            process.wait()
