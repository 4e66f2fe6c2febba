"""A stand-in for OpenAI's tunnel service, on loopback.

It needs only the standard library, and `openssl` for its certificate, so this one file can be
copied to another machine:

    with Tunnel(folder) as tunnel:
        ...  # Save tunnel.settings as openai.json, and start sonbal with tunnel.key.
        tunnel.ask({"jsonrpc": "2.0", "id": 1, "method": "ping"})["resp_json"]

Leaving the block fails if any call broke the protocol.
"""

import collections
import itertools
import json
import re
import secrets
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time
import traceback
import urllib.parse
from pathlib import Path

SERVER_INFO = {
    "version": 2,
    "channels": [{"name": "main", "stateless": True, "proc_affinity": True}],
}
WITH_JSON = {"jsonrpc_response", "jsonrpc_notify"}
WITHOUT_JSON = {"notify_ack", "session_termination_response"}
PASSED_HEADERS = {"Content-Type", "Mcp-Session-Id", "Mcp-Protocol-Version"}
PATIENCE = 60
REQUEST_LINE = re.compile(r"(GET|POST) (/[!-~]*) HTTP/1\.1\r\n")
HEADER_LINE = re.compile(r"([A-Za-z-]+): ([!-~](?:[ -~]*[!-~])?)\r\n")

Call = collections.namedtuple("Call", "route query headers body at peer")


def make_certificate(folder, names):
    """Returns the paths of a self-signed certificate and of its key."""
    stem = Path(folder) / f"tunnel-{secrets.token_hex(4)}"
    certificate, key = stem.with_suffix(".pem"), stem.with_suffix(".key")
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        + [
            "-nodes",
            "-days",
            "2",
            "-subj",
            f"/CN={stem.name}",
            "-addext",
            f"subjectAltName={names}",
        ]
        + ["-out", certificate, "-keyout", key],
        check=True,
        capture_output=True,
    )
    certificate.chmod(0o644)
    return certificate, key


class Headers(dict):
    def __missing__(self, name):
        return None


class Exchange(socketserver.StreamRequestHandler):
    """One connection. A fault is a function that gets it, in place of the usual handling."""

    disable_nagle_algorithm = True

    def setup(self):
        self.tunnel = self.server.tunnel
        if fault := self.tunnel.next_fault("accept"):
            fault(self)
            raise ConnectionAbortedError
        if self.tunnel.context:
            self.request = self.tunnel.context.wrap_socket(self.request, server_side=True)
        self.tunnel.sockets.add(self.request)
        super().setup()

    def finish(self):
        self.tunnel.sockets.discard(self.request)
        super().finish()
        self.request.close()

    def reply(self, status, body=b"", headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        length = {} if status == 204 else {"Content-Length": len(body)}
        lines = "".join(
            f"{name}: {value}\r\n" for name, value in {**length, **dict(headers)}.items()
        )
        self.request.sendall(f"HTTP/1.1 {status} Status\r\n{lines}\r\n".encode() + body)

    def refuse(self, status, code, headers=()):
        # Like the real service's, the message can quote a key.
        message = f"Refused: {self.headers['Authorization']}"
        self.reply(status, {"error": {"message": message, "type": "error", "code": code}}, headers)

    def read_line(self):
        line = self.rfile.readline().decode("latin-1")
        if not line.endswith("\n"):
            raise ConnectionAbortedError
        return line

    def handle(self):
        """Far stricter than http.server, and several times as quick."""
        self.close_connection = False
        while not self.close_connection:
            self.command, self.path = REQUEST_LINE.fullmatch(self.read_line()).groups()
            fields = [HEADER_LINE.fullmatch(each).groups() for each in iter(self.read_line, "\r\n")]
            self.headers = Headers(fields)
            assert len(self.headers) == len(fields), "a header is repeated"
            self.serve()

    def serve(self):
        tunnel = self.tunnel
        if self.command == "POST" and (fault := tunnel.next_fault("upload")):
            return fault(self)
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionAbortedError
        path, _, query = self.path.partition("?")
        route = tunnel.routes.get((self.command, path))
        query = dict(urllib.parse.parse_qsl(query)) if query else {}
        self.call = Call(route, query, self.headers, body, time.monotonic(), self.client_address)
        tunnel.record(self.call)
        if self.headers["Authorization"] != f"Bearer {tunnel.key}":
            self.refuse(401, "invalid_api_key")
        elif route is None:
            self.refuse(404, None)
        elif route == "poll":
            self.hold()
        else:
            usual = Exchange.take_post if route == "response" else Exchange.describe
            (tunnel.next_fault(route) or usual)(self)

    def describe(self):
        self.reply(200, {"id": self.tunnel.id, "name": "Test", "description": ""})

    def take_post(self):
        if self.tunnel.deliver(self.call):
            self.reply(200, {"status": "ok"})
        else:
            self.refuse(404, "pending_request_not_found")

    def hold(self):
        tunnel = self.tunnel
        with tunnel.changed:
            tunnel.changed.wait_for(
                lambda: tunnel.queue or tunnel.faults["poll"] or tunnel.closed.is_set(),
                int(self.call.query["timeout_ms"]) / 1000,
            )
            if select.select([self.request], [], [], 0)[0]:
                raise ConnectionAbortedError  # The poller has gone, and must be given nothing.
            fault = tunnel.next_fault("poll")
            batch = None if fault else tunnel.take_batch(int(self.call.query["limit"]))
        if fault:
            fault(self)
        elif batch:
            tunnel.handed_over_at = time.monotonic()
            self.reply(200, batch)
        else:
            self.reply(204)


class Listener(socketserver.ThreadingTCPServer):
    request_queue_size = 64
    allow_reuse_address = True
    daemon_threads = True

    def handle_error(self, request, client_address):
        try:
            raise
        except OSError:
            pass
        except Exception:
            self.tunnel.violations.append(traceback.format_exc())


class Tunnel:
    """`names` are those in its certificate; None makes it plain HTTP. `check` gets each Call too."""

    def __init__(self, folder, names="IP:127.0.0.1,DNS:localhost", id=None, prefix="", check=None):
        self.id = id or f"tunnel_{secrets.token_hex(16)}"
        self.key = f"sk-test-{secrets.token_hex(24)}"
        self.check = check
        self.path = f"{prefix}/v1/tunnels/{urllib.parse.quote(self.id, safe='')}"
        self.routes = {
            ("GET", self.path): "record",
            ("GET", f"{self.path}/poll"): "poll",
            ("POST", f"{self.path}/response"): "response",
        }
        self.changed = threading.Condition()
        self.closed = threading.Event()
        self.queue = collections.deque()
        self.batch_size = None  # Overrides a poll's limit.
        # By stage: accept, upload (a POST's headers are read), poll, response and record.
        self.faults = collections.defaultdict(collections.deque)
        self.choose_fault = lambda stage: None
        self.calls = []
        self.commands = {}
        self.answers = {}
        self.notifications = collections.defaultdict(list)
        self.violations = []
        self.sockets = set()
        self.numbers = itertools.count(1)
        self.context = None
        self.settings = {"tunnel_id": self.id}
        if names:
            certificate, key = make_certificate(folder, names)
            self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.context.load_cert_chain(certificate, key)
            self.settings["ca_file"] = str(certificate)
        self.port = 0
        self.listen()
        self.settings["base_url"] = f"http{'s' if names else ''}://127.0.0.1:{self.port}{prefix}"

    def listen(self):
        self.closed.clear()
        self.listener = Listener(("127.0.0.1", self.port), Exchange)
        self.listener.tunnel = self
        self.port = self.listener.socket.getsockname()[1]
        threading.Thread(target=self.listener.serve_forever, args=(0.02,), daemon=True).start()

    def hang_up(self):
        """Closes every connection."""
        for each in list(self.sockets):
            try:
                socket.socket.shutdown(each, socket.SHUT_RDWR)
            except OSError:
                pass

    def close(self):
        """Goes away, until listen() is called."""
        self.listener.shutdown()
        self.listener.server_close()
        self.hang_up()
        with self.changed:
            self.closed.set()
            self.changed.notify_all()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()
        assert not self.violations, self.violations[0]

    def command(self, message=None, **members):
        """Makes a command. Give a member as ... to leave it out."""
        command = {
            "request_id": f"req_{next(self.numbers)}",
            "shard_token": f"shard {secrets.token_hex(4)}",
            "command_type": "jsonrpc",
            "created_at": "2020-01-01T00:00:00Z",
            **({} if message is None else {"jsonrpc": message}),
            **members,
        }
        command = {name: value for name, value in command.items() if value is not ...}
        self.commands[command.get("request_id")] = command
        return command

    def push(self, *commands):
        """Queues commands together. One that is bytes goes into its batch as it is."""
        with self.changed:
            self.queue.extend(commands)
            self.changed.notify_all()

    def send(self, message=None, **members):
        command = self.command(message, **members)
        self.push(command)
        return command

    def wait(self, condition, what):
        with self.changed:
            assert self.changed.wait_for(lambda: self.violations or condition(), PATIENCE), what
        assert not self.violations, self.violations[0]

    def answer(self, command):
        """Waits for the post that ends a command, and returns its body."""
        self.wait(lambda: command["request_id"] in self.answers, "no answer came")
        return self.answers[command["request_id"]]

    def ask(self, message=None, **members):
        return self.answer(self.send(message, **members))

    def inject(self, stage, *faults):
        with self.changed:
            self.faults[stage].extend(faults)
            self.changed.notify_all()

    def seen(self, route):
        return [call for call in self.calls if call.route == route]

    def next_fault(self, stage):
        with self.changed:
            return self.faults[stage].popleft() if self.faults[stage] else self.choose_fault(stage)

    def take_batch(self, limit):
        with self.changed:
            count = min(self.batch_size or limit, len(self.queue))
            taken = [self.queue.popleft() for _ in range(count)]
            self.changed.notify_all()
        texts = (each if isinstance(each, bytes) else json.dumps(each).encode() for each in taken)
        return b'{"commands": [%s]}' % b", ".join(texts) if taken else None

    def record(self, call):
        with self.changed:
            self.calls.append(call)
            self.changed.notify_all()
        assert json.loads(call.headers["X-Tunnel-MCP-Server-Info"]) == SERVER_INFO
        assert call.headers["X-Tunnel-Client-Wire-Protocol-Version"] == "2026-08-25"
        for name in "Name", "Version", "Instance-Id":
            assert call.headers[f"X-Tunnel-Client-{name}"]
        if self.check and call.route:
            self.check(call)

    def deliver(self, call):
        """Takes a post. Returns whether its command was still waiting."""
        post = json.loads(call.body)
        request_id = post["request_id"]
        command = self.commands[request_id]
        assert call.headers["X-Tunnel-Shard-Token"] == command["shard_token"]
        assert command["shard_token"].encode() not in call.body
        assert post["channel"] == command.get("channel", "main")
        assert post["resp_type"] in (WITH_JSON if "resp_json" in post else WITHOUT_JSON)
        assert set(post.get("resp_headers", ())) <= PASSED_HEADERS
        with self.changed:
            if request_id in self.answers:
                assert post == self.answers[request_id], "a post followed the answer"
                return False
            if post["resp_type"] == "jsonrpc_notify":
                self.notifications[request_id].append(post["resp_json"])
            else:
                self.answers[request_id] = post
            self.changed.notify_all()
        return True
