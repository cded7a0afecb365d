"""HTTP as odd, slow and silent clients speak it."""

import json
import re
import socket
import time
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.support.site import ADMIN_KEY, Server, Site, eventually

UPGRADE = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("impatient"), client_timeout=1, keep_alive=4) as site:
        yield site.serve()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=20)


def request(line, body="", fields=""):
    head = f"{line} HTTP/1.1\r\nAuthorization: Bearer {ADMIN_KEY}\r\n{fields}Content-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def ratings(user, count=1):
    return json.dumps([{"user_id": user, "item_id": f"i{n}", "rating": 4} for n in range(count)])


def statuses_until_closed(client):
    received = b""
    with suppress(ConnectionResetError):
        while part := client.recv(2**16):
            received += part
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d{3})", received)]


@pytest.mark.parametrize("split", [False, True])
def test_an_offer_to_upgrade_is_served_as_plain_http(impatient, user, split):
    sent = request("POST /v1/ratings", ratings(user), UPGRADE)
    sent += request("POST /v1/recommendations", '{"n": 0}', UPGRADE + "Connection: close\r\n")
    with connect(impatient) as client:
        for part in re.split(rb"(?<=\r\n\r\n)", sent) if split else [sent]:
            client.sendall(part)
            time.sleep(0.05)
        assert statuses_until_closed(client) == [200, 422]
    assert impatient.ratings(user) == {"i0": 4}


@pytest.mark.parametrize(("following", "status"), [(b"GET /healthz HT", 408), (b"\0 no HTTP\r\n\r\n", 400)])
def test_a_pipelined_write_gets_its_own_answer(impatient, user, following, status):
    with connect(impatient) as client:
        client.sendall(request("POST /v1/ratings", ratings(user, 1000)) + following)
        assert statuses_until_closed(client) == [200, status]


def test_silent_and_half_sent_requests_end(impatient, user):
    whole = request("POST /v1/ratings", ratings(user))
    refused = b"POST /v1/ratings HTTP/1.1\r\nContent-Length: 999\r\n\r\n"
    cases = {b"": [], whole[:30]: [408], whole[:-5]: [408], refused: [401], request("GET /healthz") + b"\r\n": [200]}
    with ExitStack() as stack:
        clients = {sent: stack.enter_context(connect(impatient)) for sent in cases}
        for sent, client in clients.items():
            client.sendall(sent)
        assert {sent: statuses_until_closed(client) for sent, client in clients.items()} == cases


def test_a_head_that_trickles_in_ends_too(impatient):
    with connect(impatient) as client, pytest.raises(ConnectionError):
        client.sendall(b"GET /healthz HTTP/1.1\r\n")
        for _ in range(200):
            client.sendall(b"A: b\r\n")
            time.sleep(0.1)


def test_an_idle_connection_and_a_steady_upload_outlast_the_timeout(impatient, user):
    sent = request("POST /v1/ratings", ratings(user, 2500), "Connection: close\r\n")
    with connect(impatient) as client:
        client.sendall(request("GET /healthz"))
        time.sleep(2)
        for start in range(0, len(sent), 10_000):
            client.sendall(sent[start : start + 10_000])
            time.sleep(0.1)
        assert statuses_until_closed(client) == [200, 200]


def test_an_answer_that_is_not_read_is_dropped(impatient):
    def is_open():
        return any(
            found.raddr == client.getsockname() for found in psutil.Process(impatient.process.pid).net_connections()
        )

    impatient.post("/v1/items", [{"item_id": n, "metadata": {"text": "x" * 16_000}} for n in range(500)])
    with connect(impatient) as client:
        client.sendall(request("GET /v1/items?n=500"))
        assert client.recv(12) == b"HTTP/1.1 200"
        assert is_open()
        eventually(lambda: not is_open(), timeout=20)


def test_silent_connections_cannot_use_up_the_servers_files(sqlite_site):
    command = ["prlimit", "--nofile=200:200", *sqlite_site.command("serve", "--port", 0)]
    with ExitStack() as stack:
        server = Server(command, sqlite_site.environment(), sqlite_site.folder / "log")
        stack.callback(server.kill)
        server.wait_until_ready()
        for _ in range(250):
            stack.enter_context(connect(server))
        assert server.using(ADMIN_KEY).rate("u", {"i": 5})["accepted"] == 1
        assert "too many connections" in server.log


@pytest.mark.parametrize("path", ["/v1/items", "/v1/admin/exports/items", "/healthz"])
def test_head_answers_as_get_does(impatient, path):
    head, whole = impatient.http.head(path), impatient.http.get(path)
    assert (head.status_code, head.content, head.headers["content-type"]) == (200, b"", whole.headers["content-type"])
