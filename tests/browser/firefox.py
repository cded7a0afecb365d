"""Firefox, driven by its own Marionette protocol: Playwright needs a build of its own."""

import json
import os
import socket
import subprocess

from tests.browser.tab import PATIENCE
from tests.support.site import eventually


class Firefox:
    def __init__(self, program, profile):
        (profile / "user.js").write_text('user_pref("marionette.port", 0);')
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}, **quiet)
        self._port_file = profile / "MarionetteActivePort"

    def __enter__(self):
        port = eventually(lambda: self._port_file.exists() and self._port_file.read_text())
        self._stream = socket.create_connection(("127.0.0.1", int(port)), timeout=120).makefile("rwb")
        self._receive()
        self.command("NewSession")
        self.command("SetTimeouts", implicit=PATIENCE)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def command(self, name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result.get("value")

    def find(self, xpath):
        """Waits until it is there."""
        (element,) = self.command("FindElement", using="xpath", value=xpath).values()
        return element

    def click(self, xpath):
        self.command("ElementClick", id=self.find(xpath))

    def type(self, xpath, text):
        self.command("ElementSendKeys", id=self.find(xpath), text=text)

    def _receive(self):
        return json.loads(self._stream.read(int(b"".join(iter(lambda: self._stream.read(1), b":")))))
