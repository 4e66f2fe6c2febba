"""Sonbal's openai connector, joined to a loopback Tunnel."""

import contextlib
import functools
import json
import re
import subprocess

import jsonschema

from . import schemas
from .machine import SONBAL
from .mcp import LEGACY, MODERN, Client
from .processes import wait_until
from .tunnel import Tunnel

OPERATIONS = {"record": ("", "get"), "poll": ("/poll", "get"), "response": ("/response", "post")}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
SERIAL_NUMBER = re.compile(rb'(?<="req_)\d+|(?<="id":)\d+')
VARYING_HEADERS = {"Content-Length", "X-Tunnel-Shard-Token"}
valid_shapes = set()


@functools.cache
def validator_for(route):
    """Judges {query, header, body} by the published OpenAPI file, if that is at hand."""
    api = schemas.load("openai-tunnel.openapi.json")
    if api is None:
        return None
    suffix, method = OPERATIONS[route]
    operation = api["paths"]["/v1/tunnels/{tunnel_id}" + suffix][method]
    parts = {"query": {"additionalProperties": False}, "header": {}}
    for place, schema in parts.items():
        parameters = [each for each in operation["parameters"] if each["in"] == place]
        schema["properties"] = {each["name"]: each["schema"] for each in parameters}
        schema["required"] = [each["name"] for each in parameters if each["required"]]
    content = operation.get("requestBody", {}).get("content")
    parts["body"] = content["application/json"]["schema"] if content else {"type": "null"}
    return jsonschema.Draft202012Validator({"components": api["components"], "properties": parts})


def check_call(call):
    assert call.headers["Content-Type"] == ("application/json" if call.body else None)
    # Validating is slow, so a call that differs from a valid one only in its numbering is let by.
    headers = {**call.headers, **dict.fromkeys(VARYING_HEADERS & call.headers.keys())}
    shape = call.route, *call.query.items(), *headers.items(), SERIAL_NUMBER.sub(b"0", call.body)
    if shape not in valid_shapes and (validator := validator_for(call.route)):
        query = {name: int(value) for name, value in call.query.items()}
        body = json.loads(call.body or "null")
        validator.validate({"query": query, "header": dict(call.headers), "body": body})
        valid_shapes.add(shape)


def tool_call(tool, meta=None, **arguments):
    params = {"name": tool, "arguments": arguments, **({"_meta": meta} if meta else {})}
    return {"jsonrpc": "2.0", "id": "direct", "method": "tools/call", "params": params}


class TunnelClient(Client):
    """An MCP client at the far end of a Tunnel. It sends the headers that one over HTTP would."""

    def __init__(self, tunnel, revision=LEGACY[-1]):
        super().__init__(revision)
        self.tunnel = tunnel
        self.session = None
        self.waiting = []

    def send(self, message):
        headers = {"MCP-Protocol-Version": self.revision, "Mcp-Session-Id": self.session}
        if self.revision == MODERN:
            headers.update(
                {"Mcp-Method": message["method"], "Mcp-Name": message["params"].get("name")}
            )
        headers = {name: [value] for name, value in headers.items() if value}
        self.last = self.tunnel.send(message, headers=headers)
        if "id" in message:
            self.waiting.append(self.last["request_id"])

    def receive(self):
        tunnel = self.tunnel

        def news():
            heard = (
                each
                for each in self.waiting
                if each in tunnel.answers or tunnel.notifications[each]
            )
            return next(heard, None)

        tunnel.wait(news, "no answer came")
        request_id = news()
        if tunnel.notifications[request_id]:
            return tunnel.notifications[request_id].pop(0)
        self.waiting.remove(request_id)
        answer = tunnel.answers[request_id]
        self.session = answer["resp_headers"].get("Mcp-Session-Id", [self.session])[0]
        return answer["resp_json"]

    def shell_call(self, script, meta=None):
        """A message for Tunnel.send that runs `script`."""
        return tool_call("run_process", meta, workspace_token=self.token, argv=["sh", "-c", script])


class Rig(contextlib.ExitStack):
    """A Machine with a Tunnel. Nothing that it starts can be left to dial the default base_url."""

    def __init__(self, machine, **options):
        super().__init__()
        self.machine = machine
        self.tunnel = self.enter_context(Tunnel(machine.folder, **{"check": check_call, **options}))
        self.client = TunnelClient(self.tunnel)
        self.key_file = machine.folder / f"key-{self.tunnel.port}"
        self.key_file.write_text(self.tunnel.key + "\n")
        self.key_file.chmod(0o600)

    def configure(self, **settings):
        """Give a setting as ... to leave it out."""
        settings = {**self.tunnel.settings, **settings}
        assert isinstance(settings["base_url"], str) and settings["base_url"]
        self.machine.configure("openai", **{k: v for k, v in settings.items() if v is not ...})
        if "@" in str(settings.get("proxy")):
            (self.machine.config / "openai.json").chmod(0o600)

    def launch(self, *arguments, before=(), **options):
        """Starts sonbal with the key on descriptor 3, as a service manager would."""
        launcher = [*before, "sh", "-c", 'exec "$@" 3<&0 </dev/null', "sh", SONBAL]
        with open(self.key_file, "rb") as key:
            arguments = (*arguments, "--connector", "openai")
            self.server = self.machine.serve(*arguments, launcher=launcher, stdin=key, **options)
        self.callback(self.server.close)
        return self.server

    def serve(self, **settings):
        self.configure(**settings)
        return self.launch()

    def ready(self, **settings):
        """Serves, and returns a client with a token for the workspace."""
        self.serve(**settings)
        self.client.rotate(self.machine.root)
        return self.client

    def doctor(self, before=(), **settings):
        """Returns the exit status and everything that was printed."""
        self.configure(**settings)
        doctor = self.launch("doctor", before=before, stdout=subprocess.PIPE)
        printed = doctor.process.stdout.read().decode()
        return doctor.wait(), printed + doctor.log

    def ping(self):
        assert self.tunnel.ask(PING)["resp_json"] == {"jsonrpc": "2.0", "id": 1, "result": {}}

    def posts(self, command):
        """Every call that was made for a command, taken or not."""
        calls = self.tunnel.seen("response")
        return [
            call for call in calls if json.loads(call.body)["request_id"] == command["request_id"]
        ]

    def await_log(self, text, count=1):
        wait_until(lambda: self.server.log.count(text) >= count, f"{text!r} in the log", timeout=60)
