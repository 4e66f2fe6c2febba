"""The SDK as a stranger gets it: the installed files, the tutorial, the example and the ABI."""

import json
import re
import socket
import subprocess
import uuid

import pytest
from support.machine import FIXTURES, PREFIX, SOURCE
from support.mcp import Client
from support.processes import wait_until, with_marker

FROZEN = SOURCE / "tests/abi/v1"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-shared", "-fPIC"]


def tool(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Peer(Client):
    """A client of the example connector."""

    def __init__(self, machine):
        super().__init__()
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(machine.state / "mcp.sock"))
        self.lines = self.socket.makefile("rb")

    def send(self, message):
        self.socket.sendall(json.dumps(message).encode() + b"\n")

    def receive(self):
        return json.loads(self.lines.readline())

    def close(self):
        self.lines.close()
        self.socket.close()


def serve_example(machine, plugin=FIXTURES / "unix.so"):
    server = machine.serve("--connector", plugin)
    wait_until(lambda: f"{machine.state}/mcp.sock" in server.log, "the socket")
    return server


def test_the_tutorial_works_with_only_the_installed_files(unprivileged):
    machine = unprivileged
    blocks = re.findall(r"```(\w+)\n(.*?)```", (SOURCE / "docs/connectors.md").read_text(), re.S)
    assert [language for language, _ in blocks] == ["c", "sh", "sh"]
    (machine.root / "hello.c").write_text(blocks[0][1])
    environment = {
        "PATH": f"{PREFIX}/bin:/usr/bin:/bin",
        "PKG_CONFIG_LIBDIR": f"{PREFIX}/share/pkgconfig",
    }
    outputs = []
    for _, script in blocks[1:]:
        options = machine.options(environment, capture_output=True, text=True)
        done = subprocess.run(["sh", "-ec", script], **options)
        assert done.returncode == 0 and "warning" not in done.stdout, done.stdout + done.stderr
        outputs.append(done.stdout)
    assert json.loads(outputs[0].splitlines()[-1])["result"]["structuredContent"]["status"] == "ok"
    serve_example(machine, "./unix.so")
    assert Peer(machine).call("ping")["status"] == "ok"


def test_the_example_keeps_peers_apart_and_cancels_for_one_that_leaves(machine):
    serve_example(machine)
    assert (machine.state / "mcp.sock").stat().st_mode & 0o777 == 0o600
    first, second = Peer(machine), Peer(machine)
    first.rotate(machine.root)
    second.token = first.token
    marker = uuid.uuid4().hex
    argv = ["sh", "-c", "sleep 100; :", marker]
    first.begin_call("run_process", workspace_token=first.token, argv=argv, timeout_ms=100000)
    wait_until(lambda: with_marker(marker), "the run")
    text = "0123456789" * 25000
    assert second.run("cat", stdin=text, max_output_bytes=len(text)).out == text
    first.close()
    wait_until(lambda: not with_marker(marker), "the run to be cancelled")


def test_the_example_loses_nothing_of_a_flood_from_a_peer_that_has_finished_sending(machine):
    serve_example(machine)
    peer = Peer(machine)
    pings = (b'{"jsonrpc":"2.0","id":%d,"method":"ping"}\n' % number for number in range(5000))
    peer.socket.sendall(b"".join(pings))
    peer.socket.shutdown(socket.SHUT_WR)
    assert sorted(json.loads(line)["id"] for line in peer.lines) == list(range(5000))


def test_the_example_closes_after_a_last_reply_that_comes_late(machine):
    serve_example(machine)
    peer = Peer(machine)
    peer.rotate(machine.root)
    number = peer.begin_call("run_process", workspace_token=peer.token, argv=["sleep", "0.1"])
    peer.socket.shutdown(socket.SHUT_WR)
    assert [json.loads(line)["id"] for line in peer.lines] == [number]


def test_the_example_replaces_a_dead_socket_but_not_a_live_one(machine):
    first = serve_example(machine)
    assert machine.sonbal("--connector", FIXTURES / "unix.so").returncode == 1
    assert Peer(machine).call("ping")["status"] == "ok"
    first.process.kill()
    first.wait()
    serve_example(machine)
    assert Peer(machine).call("ping")["status"] == "ok"


@pytest.mark.parametrize("include", [FROZEN, PREFIX / "include"], ids=["frozen", "installed"])
def test_the_layout_is_version_1s(include):
    tool("cc", "-fsyntax-only", f"-I{include}", SOURCE / "tests/abi/layout.c")


def test_a_connector_built_against_the_frozen_header_serves(machine):
    plugin = machine.folder / "frozen.so"
    source = SOURCE / "sdk/examples/unix.c"
    tool("cc", *STRICT, "-D_GNU_SOURCE", f"-I{FROZEN}", "-o", plugin, source)
    serve_example(machine, plugin)
    peer = Peer(machine)
    peer.rotate(machine.root)
    assert peer.run("echo", "thawed").out == "thawed\n"


SMALLEST = """#include <sonbal/connector.h>
static const struct sonbal_host *host;
static enum sonbal_result start(const struct sonbal_host *given, const struct sonbal_settings *settings,
                                void **state) {
    (void)settings, (void)state;
    host = given;
    host->log(host, SONBAL_LOG_INFO, "started");
    host->request_shutdown(host, SONBAL_OK);
    return SONBAL_OK;
}
static void on_reply(void *state, const struct sonbal_output *reply) { (void)state, (void)reply; }
SONBAL_CONNECTOR(%s);
"""
NAMED = '.name = "small", .start = start, .on_reply = on_reply'
IN_ORDER = '"small", 0, start, on_reply, 0, 0, 0, 0, 0'


@pytest.mark.parametrize(
    "compiler, members",
    [
        ("cc -xc -std=c99", NAMED),
        ("c++ -xc++ -std=c++11", IN_ORDER),
        ("c++ -xc++ -std=c++20 -Wno-missing-field-initializers", NAMED),
    ],
    ids=["c99", "c++11", "c++20"],
)
def test_the_header_alone_makes_a_connector(machine, compiler, members):
    source, plugin = machine.folder / "source", machine.folder / "small.so"
    source.write_text(SMALLEST % members)
    tool(
        *compiler.split(),
        *STRICT,
        "-fvisibility=hidden",
        f"-I{PREFIX}/include",
        "-o",
        plugin,
        source,
    )
    done = machine.sonbal("--connector", plugin)
    assert done.returncode == 0 and "small: started" in done.stderr


def test_each_shipped_connector_exports_one_symbol():
    plugins = list((PREFIX / "lib/sonbal/connectors").glob("*.so"))
    assert {"stdio", "http"} <= {plugin.stem for plugin in plugins}
    for plugin in plugins:
        assert tool("nm", "-Dj", "--defined-only", plugin).split() == ["sonbal_connector"]


def test_calls_from_many_threads_each_get_one_reply(machine):
    done = machine.sonbal("--connector", FIXTURES / "threaded.so")
    assert done.returncode == 0, done.stderr
    counts = re.search(r"taken (\d+), replies (\d+), answered (\d+), surprises (\d+)", done.stderr)
    taken, replies, answered, surprises = map(int, counts.groups())
    assert taken == replies >= 3200 and answered >= 1200 and surprises == 0
