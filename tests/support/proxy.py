"""A reverse proxy that serves a server under a path prefix, as a site's own web server would."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@contextmanager
def behind_prefix(url, prefix):
    """Gives the new URL. Each request makes a new connection, so any worker may get it."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{prefix}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            target = url + self.path.removeprefix(prefix)
            with suppress(httpx.TransportError, ConnectionError):
                answer = client.request(self.command, target, headers=dict(self.headers), content=body)
                self.send_response_only(answer.status_code)
                for header in answer.headers.items():
                    self.send_header(*header)
                self.send_header("Connection", "close")
                self.end_headers()
                self.wfile.write(answer.content)
            return None

        do_GET = do_POST = do_PUT = do_DELETE = forward

    client = httpx.Client(timeout=120, limits=httpx.Limits(max_keepalive_connections=0), verify=False)
    with client, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{proxy.server_port}{prefix}"
        proxy.shutdown()
