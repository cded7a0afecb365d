import json
import os
import re
import shlex
import socket
import subprocess
import sys
import sysconfig
import zipfile
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
import yaml

from foldin.settings import Settings
from tests.support.site import Server, eventually

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_everything_and_works_outside_the_checkout(sqlite_site):
    folder = sqlite_site.folder
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "installed")
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
    assert packed == {
        file.relative_to(ROOT / source).as_posix()
        for source in ("core", "service", "migrations")
        for file in (ROOT / source).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    # Without the site module, the links of an editable install are not followed.
    path = {"PYTHONPATH": f"{folder / 'installed'}:{sysconfig.get_path('purelib')}"}
    command = [
        sys.executable,
        "-S",
        "-m",
        "foldin",
        "import",
        "ratings",
        sqlite_site.write("r.csv", "user,item,rating\nu,i,4\n"),
    ]
    subprocess.run(command, env=sqlite_site.environment() | path, cwd=folder, check=True)
    assert sqlite_site.sql("SELECT rating FROM ratings") == [(4,)]


def test_a_read_only_install_without_a_home_keeps_its_kernels_in_the_data_folder(sqlite_site):
    read_only = f"mount --bind -o ro {shlex.quote(str(ROOT / 'core'))} {shlex.quote(str(ROOT / 'core'))}"
    if subprocess.run(["unshare", "--mount", "sh", "-c", read_only], capture_output=True).returncode:
        pytest.skip("a read-only install was not tested: mounting needs root")
    environment = sqlite_site.environment() | {"HOME": "/dev/null", "XDG_CACHE_HOME": "/dev/null"}
    environment.pop("NUMBA_CACHE_DIR", None)
    sealed = ["unshare", "--mount", "sh", "-c", f'{read_only} && exec "$@"', "sh"]
    subprocess.run([*sealed, sys.executable, "-c", "from foldin_core import Recommender"], env=environment, check=True)
    server = Server([*sealed, *sqlite_site.command("serve", "--port", 0)], environment, sqlite_site.folder / "log")
    try:
        server.post("/v1/admin/retrain")
        eventually(lambda: server.process.poll() or list(sqlite_site.data_dir.glob("cache/kernels/*/*.nbi")))
        assert server.process.poll() is None, server.log
    finally:
        server.kill()


def test_a_worker_that_cannot_start_stops_the_server(sqlite_site, monkeypatch):
    sqlite_site.write("fastapi.py", "raise ImportError('too old')")
    monkeypatch.setenv("PYTHONPATH", f"{sqlite_site.folder}:{os.environ.get('PYTHONPATH', '')}")
    command = sqlite_site.command("serve", "--workers", 2, "--port", 0)
    done = subprocess.run(command, env=sqlite_site.environment(), capture_output=True, text=True, timeout=60)
    assert (done.returncode, "Cannot start: ImportError: too old" in done.stderr) == (1, True)


def test_compose_passes_every_setting_on_and_trusts_a_proxy_on_the_host():
    passed = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["foldin"]["environment"]
    assert {f"FOLDIN_{name.upper()}" for name in Settings.model_fields} - passed.keys() == {"FOLDIN_DATA_DIR"}
    trusted = passed["FOLDIN_TRUSTED_PROXIES"].partition(":-")[2].rstrip("}").split(",")
    assert any(ip_address("172.18.0.1") in ip_network(network) for network in trusted)


def test_the_images_health_check_ignores_a_proxy(sqlite_site):
    server = sqlite_site.serve()
    _, *arguments = json.loads(re.search(r"HEALTHCHECK.*?CMD (\[.*?\])\n", (ROOT / "Dockerfile").read_text(), re.S)[1])
    command = [sys.executable, *(part.replace("http://127.0.0.1:8000", server.url) for part in arguments)]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        subprocess.run(command, env={"http_proxy": f"http://127.0.0.1:{closed.getsockname()[1]}"}, check=True)
