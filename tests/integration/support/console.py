"""`sonbal console`, a bare WebSocket to it, and Chromium."""

import json
import os
import socket
import struct
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from .clients import CLIENTS, NODE
from .machine import SANITIZER_REPORT, SONBAL


@contextmanager
def console(machine, *arguments):
    """Gives its process, with its `url`, and that one's `host`, `port` and `token`."""
    options = machine.options(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    with subprocess.Popen([SONBAL, "console", *arguments], **options) as process:
        try:
            process.url = process.stdout.readline().strip()
            assert process.url, process.stderr.read()
            parts = urlsplit(process.url)
            process.host, process.port, process.token = parts.netloc, parts.port, parts.fragment
            yield process
        finally:
            process.terminate()
            log = process.stderr.read()
    assert process.returncode == 0 and process.token not in log and not SANITIZER_REPORT.search(log), log


class Socket:
    """A connection that has sent a request's head. `head` is the response's, or empty if it was closed."""

    def __init__(self, target, line="GET / HTTP/1.1", **headers):
        self.socket = socket.create_connection(("127.0.0.1", target.port), timeout=30)
        self.stream = self.socket.makefile("rb")
        fields = "".join(f"{name}: {value}\r\n" for name, value in {"Host": target.host, **headers}.items() if value)
        self.socket.sendall(f"{line}\r\n{fields}\r\n".encode())
        self.head = ""
        while (part := self.stream.readline()).strip():
            self.head += part.decode()

    def send(self, text):
        data = text.encode()
        size = bytes([0x80 | len(data)]) if len(data) < 126 else struct.pack(">BH", 0xFE, len(data))
        self.socket.sendall(b"\x81" + size + bytes(4) + data)

    def receive(self):
        """The next message, or None once the console has closed."""
        try:
            head = self.stream.read(2)
        except ConnectionResetError:
            return None
        if len(head) < 2 or head[0] == 0x88:
            return None
        size = head[1] if head[1] < 126 else int.from_bytes(self.stream.read(2 if head[1] == 126 else 8), "big")
        return json.loads(self.stream.read(size))

    def ask(self, request, **fields):
        self.send(json.dumps({"request": request, **fields}))
        return self.receive()

    def close(self):
        self.stream.close()
        self.socket.close()


def websocket(target, token=None, **headers):
    """As the page opens one. It sends the console's token, unless it is given another."""
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Origin": f"http://{target.host}",
               "Sec-WebSocket-Key": "c29uYmFsIGNvbnNvbGUgIQ==", "Sec-WebSocket-Version": "13"}
    connection = Socket(target, **{**upgrade, **headers})
    if " 101 " in connection.head:
        connection.send(token or target.token)
    return connection


class Browser:
    def __init__(self, process):
        self.process = process

    def run(self, code):
        """Runs the body of an async function, in which `page` is Playwright's."""
        print(json.dumps(code), file=self.process.stdin, flush=True)
        outcome = json.loads(self.process.stdout.readline())
        assert "error" not in outcome, outcome["error"]
        return outcome["value"]

    def open(self, url):
        self.run(f"await page.goto('about:blank'); await page.goto({json.dumps(url)})")

    def sees(self, selector, text=""):
        """Waits until such an element shows that text, and returns all of its text."""
        found = f"page.locator({json.dumps(selector)}).filter({{hasText: {json.dumps(text)}, visible: true}}).first()"
        return self.run(f"await {found}.waitFor(); return {found}.innerText()")

    def press(self, name, within="body"):
        """Presses a button with the keyboard, once it takes that."""
        found = f"page.locator({json.dumps(within)}).getByRole('button', {{name: {json.dumps(name)}, exact: true, disabled: false}})"
        self.run(f"await {found}.first().press('Enter')")


@contextmanager
def chromium():
    if not NODE or not os.path.exists("/usr/bin/chromium"):
        pytest.skip("needs Chromium, and Node.js 22.19 or later")
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([NODE, CLIENTS / "browser.mjs"], **options) as process:
        browser = Browser(process)
        yield browser
        assert browser.run("return problems") == []
