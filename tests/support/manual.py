"""Runs the manual's `sh` examples as a reader would, in one shell."""

import json
import re
import subprocess
import sys
from pathlib import Path

from tests.support.site import ADMIN_KEY

ROOT = Path(__file__).parents[2]
_STRICT_CURL = 'curl() { command curl --silent --show-error --fail-with-body "$@"; }\n'
_NEXT_SECTION = "<next section>"


def examples(name):
    """A page's `sh` blocks, under the heading of each section that has any."""
    _, *parts = re.split(r"^##? (.*)\n", (ROOT / name).read_text(), flags=re.MULTILINE)
    blocks = (re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL) for text in parts[1::2])
    return {heading: own for heading, own in zip(parts[::2], blocks, strict=True) if own}


def run_examples(sections, site, url, **variables):
    """What each section printed. The server at ``url`` stands in for the manual's, and any failure fails the test."""
    assert sections
    script = f"echo '{_NEXT_SECTION}'\n".join("".join(blocks) for blocks in sections.values())
    (api_function,) = examples("docs/api.md")["API"]
    script = re.sub(r"http://127\.0\.0\.1:800\d", url, _STRICT_CURL + api_function + script)
    environment = site.environment() | {"KEY": ADMIN_KEY} | variables
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    done = subprocess.run(["sh", "-exc", script], cwd=site.folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout[-1000:], done.stderr[-1000:])
    return dict(zip(sections, done.stdout.split(f"{_NEXT_SECTION}\n"), strict=True))


def answers(printed):
    """The JSON documents that a run of requests printed."""
    found = []
    while printed := printed.lstrip():
        answer, end = json.JSONDecoder().raw_decode(printed)
        found.append(answer)
        printed = printed[end:]
    return found
