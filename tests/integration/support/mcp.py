"""A small MCP client for tests. A transport supplies send() and receive()."""

import base64
import itertools
import time

import jsonschema

from . import schemas

MODERN = "2026-07-28"
LEGACY = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
}
RESULT_TYPES = {
    "initialize": "InitializeResult",
    "server/discover": "DiscoverResult",
    "tools/list": "ListToolsResult",
    "tools/call": "CallToolResult",
}


def decode(value):
    """The bytes of an {encoding, bytes, data} object."""
    utf8 = value["encoding"] == "utf8"
    data = value["data"].encode() if utf8 else base64.b64decode(value["data"], validate=True)
    assert len(data) == value["bytes"]
    return data


class Result(dict):
    """A tool's structuredContent, with the rest of its result as attributes."""

    def __init__(self, result):
        super().__init__(result["structuredContent"])
        self.text = result["content"][0]["text"]
        self.is_error = result.get("isError", False)

    @property
    def out(self):
        return decode(self["stdout"]).decode()

    @property
    def err(self):
        return decode(self["stderr"]).decode()

    def assert_error(self, status, *words):
        """It is that error, and a client that shows only the text still sees each word."""
        assert (self["status"], self.is_error) == (status, True), self
        for word in words:
            assert str(word) in self["message"] and str(word) in self.text, self


class Client:
    """Checks each result against the published schema and against the tool's own."""

    def __init__(self, revision=LEGACY[-1]):
        self.revision = revision
        self.notifications = []
        self.token = None
        self._ids = itertools.count(1)
        self._sent = {}
        self._replies = {}
        self._output_schemas = {}

    def send(self, message):
        raise NotImplementedError

    def receive(self):
        raise NotImplementedError

    def begin(self, method, params=None):
        """Sends a request and returns its id."""
        params = dict(params or {})
        if self.revision == MODERN:
            params["_meta"] = {**META, **params.get("_meta", {})}
        number = next(self._ids)
        self._sent[number] = (method, params.get("name"))
        self.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return number

    def pump(self):
        """Takes one message from the server."""
        message = self.receive()
        if "method" in message:
            schemas.check_mcp(self.revision, "ServerNotification", message)
            self.notifications.append(message)
        else:
            assert message.get("id") in self._sent, f"an unexpected reply: {message}"
            self._replies[message["id"]] = message

    def answered(self, number):
        return number in self._replies

    def reply(self, number):
        while number not in self._replies:
            self.pump()
        reply = self._replies.pop(number)
        schemas.check_mcp(self.revision, "JSONRPCMessage", reply)
        definition = RESULT_TYPES.get(self._sent[number][0])
        if definition and "result" in reply:
            schemas.check_mcp(self.revision, definition, reply["result"])
        return reply

    def request(self, method, params=None):
        return self.reply(self.begin(method, params))

    def notify(self, method, params=None):
        self.send({"jsonrpc": "2.0", "method": method, "params": params or {}})

    def initialize(self):
        params = {
            "protocolVersion": self.revision,
            "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"},
        }
        result = self.request("initialize", params)["result"]
        self.notify("notifications/initialized")
        return result

    def begin_call(self, tool, meta=None, **arguments):
        params = {"name": tool, "arguments": arguments}
        return self.begin("tools/call", {**params, "_meta": meta} if meta else params)

    def result(self, number):
        result = Result(self.reply(number)["result"])
        if not self._output_schemas:
            for tool in self.request("tools/list")["result"]["tools"]:
                validator = jsonschema.Draft202012Validator(tool.get("outputSchema", False))
                self._output_schemas[tool["name"]] = validator
        self._output_schemas[self._sent[number][1]].validate(dict(result))
        assert not result.is_error or result["message"]
        return result

    def call(self, tool, **arguments):
        return self.result(self.begin_call(tool, **arguments))

    def rotate(self, root):
        """Takes a token for `root`, which the methods below then use."""
        prepared = self.call("rotate_workspace_token", root=str(root))
        assert prepared["status"] == "prepared", prepared
        arguments = {"root": str(root), "operation_id": prepared["operation_id"]}
        while (result := self.call("rotate_workspace_token", **arguments))["status"] == "cooldown":
            time.sleep(result["retry_after_ms"] / 1000)
        assert result["status"] == "rotated", result
        self.token = result["workspace_token"]
        return result

    def begin_run(self, *argv, **arguments):
        arguments = {"workspace_token": self.token, "argv": list(argv), **arguments}
        return self.begin_call("run_process", **arguments)

    def run(self, *argv, **arguments):
        return self.result(self.begin_run(*argv, **arguments))

    def sh(self, script, **arguments):
        return self.run("sh", "-c", script, **arguments)

    def start(self, *argv, **arguments):
        return self.call("start_process", workspace_token=self.token, argv=list(argv), **arguments)

    def poll(self, job, **arguments):
        return self.call("poll_process", job_id=job["job_id"], **arguments)

    def finish(self, job, **arguments):
        """Polls a job until it has ended."""
        return self.poll(job, **{"wait_ms": 50000, "wait_for": "exit", **arguments})

    def cancel(self, job):
        return self.call("cancel_process", job_id=job["job_id"])

    def slots_used(self):
        return self.call("ping")["slots"]["used"]

    def read(self, path, **arguments):
        return self.call("read_file", workspace_token=self.token, path=str(path), **arguments)
