import json
import subprocess
import sys
from pathlib import Path

from foldin.api.openapi import openapi_document
from tests.support.site import ADMIN_KEY
from tests.support.tastes import plant

COMMITTED = Path(__file__).parents[3] / "docs" / "openapi.json"


def operations():
    return [operation for methods in openapi_document()["paths"].values() for operation in methods.values()]


def test_the_committed_file_is_current():
    assert json.loads(COMMITTED.read_text()) == openapi_document(), "run `make openapi`"


def test_operation_ids_are_short_and_distinct():
    names = [operation["operationId"] for operation in operations()]
    assert len(set(names)) == len(names)
    assert all(name.count("_") <= 2 and "v1" not in name for name in names)


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(postgres_site):
    server = plant(postgres_site.serve())
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).parent / "schemathesis", "run", f"{server.url}/openapi.json", "--checks", checks]
    command += [
        "--header",
        f"Authorization: Bearer {ADMIN_KEY}",
        "--seed",
        "1",
        "--max-examples",
        "5",
        "--phases",
        "examples,fuzzing",
    ]
    command += ["--request-timeout", "120", "--suppress-health-check", "all", "--generation-database", "none"]
    done = subprocess.run(command, cwd=postgres_site.folder, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stdout
    assert f"Tested: {len(operations())}" in done.stdout
    assert "Traceback" not in server.log
