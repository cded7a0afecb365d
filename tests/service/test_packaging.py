import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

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
