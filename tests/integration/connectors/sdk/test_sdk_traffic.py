"""A connector with traffic: what the check finds with a driver, and what a running server says."""

import json
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support import planted
from support.events import await_event, events
from support.machine import FIXTURES, SANITIZED, Machine
from support.mcp import Client
from support.openai import PING
from support.processes import wait_until, with_marker

PLANTED = FIXTURES / "planted.so"


def write_driver(machine, script):
    driver = machine.folder / "driver"
    driver.write_text(f"#!/bin/sh\n{script}\n")
    driver.chmod(0o755)
    return driver


def check(machine, *arguments, script=f"exec python3 -IS {planted.__file__}", **environment):
    driver = write_driver(machine, script)
    done = machine.sonbal("connectors", "check", PLANTED, "--driver", driver, *arguments, env=environment)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    done.failures = [line for line in lines if line.startswith("failed")]
    return done


def key_file(machine, text):
    path = machine.folder / f"key-{text}"
    path.write_text(text)
    path.chmod(0o600)
    return path


def test_a_check_answers_its_driver_but_runs_nothing(machine):
    done = check(machine, "--credential-file", key_file(machine, "first"))
    assert done.returncode == 0 and "answered 3 message(s)" in done.stdout, done.stdout + done.stderr
    assert "credential first" in done.stderr and "which runs no command" in done.stderr
    assert not (machine.root / "ran").exists() and not events(machine)


def test_a_check_of_the_tunnel_never_joins_it(rig):
    rig.configure()
    rig.tunnel.send(PING)
    done = rig.machine.sonbal("connectors", "check", "openai", "--credential-file", rig.key_file)
    assert done.returncode == 0 and "does not join" in done.stderr, done.stdout + done.stderr
    assert not rig.tunnel.calls and len(rig.tunnel.queue) == 1


def test_a_check_of_http_stays_off_the_configured_port(machine):
    with socket.create_server(("127.0.0.1", 0)) as real:
        machine.configure("http", port=real.getsockname()[1])
        post = f"""curl -fsS --noproxy '*' -H "Authorization: Bearer $(cat $SONBAL_STATE_DIR/http-token)" \\
            --json '{json.dumps(PING)}' "${{SONBAL_CONNECTOR_STATUS#listening on }}" """
        done = machine.sonbal("connectors", "check", "http", "--driver", write_driver(machine, post))
    assert done.returncode == 0 and "answered 1 message(s)" in done.stdout, done.stdout + done.stderr


def test_the_check_finds_each_bug_that_needs_traffic():
    expected = {
        "keeps the body": "failed run: it used an output, its body or its session_id after",
        "keeps the output": "failed run: it used an output",
        "blocks": "failed run: it blocked the loop thread",
        "abandons late": "failed run: it made a call that the header forbids",
        "exits": "failed run: it ended the process",
    }
    if not SANITIZED:  # A sanitizer reports these itself.
        expected |= dict.fromkeys(["crashes", "wants a NUL"], "failed run: it crashed with SIGSEGV")

    def attempt(bug):
        with closing(Machine()) as machine:
            return check(machine, BUG=bug)

    with ThreadPoolExecutor(4) as pool:
        for (bug, verdict), done in zip(expected.items(), pool.map(attempt, expected)):
            assert done.returncode == 1 and done.failures[0].startswith(verdict), (bug, done.stdout)


@pytest.mark.parametrize("script, words", [("exit 3", "it ended with status 3"), (":", "no message reached")])
def test_a_driver_that_fails_or_sends_nothing_fails_the_check_and_leaves_no_process(machine, script, words):
    done = check(machine, script=f"sh -c 'sleep 100; :' {machine.folder}/left &\n{script}")
    [failure] = done.failures
    assert done.returncode == 1 and failure.startswith(f"failed driver: {words}")
    assert not with_marker(f"{machine.folder}/left")


def test_a_missing_driver_is_named(machine):
    done = machine.sonbal("connectors", "check", PLANTED, "--driver", "./nowhere")
    assert (done.returncode, done.stdout) == (1, "") and "nowhere: cannot run the driver" in done.stderr


def serve(machine, bug=""):
    server = machine.serve("--connector", "stdio", "--connector", PLANTED, env={"BUG": bug})
    wait_until(lambda: "listening" in server.log, "the socket")
    return server, machine.state / "planted.sock"


def test_a_server_names_a_connector_while_it_blocks_the_loop(machine):
    server, path = serve(machine, "blocks")
    planted.ask(path, {"method": "ping"}, wait=False)
    wait_until(lambda: "the planted connector has blocked the event loop in on_reply" in server.log, "the warning")
    assert server.call("ping")["status"] == "ok" and server.log.count("has blocked") == 1


@pytest.mark.parametrize(
    "bug, status, words",
    [
        ("thread crashes", -signal.SIGABRT, "crashed with SIGABRT in a thread of its own"),
        ("exits", 0, "called exit in on_reply"),
        *([] if SANITIZED else [("crashes", -signal.SIGSEGV, "crashed with SIGSEGV in on_reply")]),
    ],
)
def test_a_server_names_a_connector_that_ends_it(machine, bug, status, words):
    server, path = serve(machine, bug)
    planted.ask(path, {"method": "ping"}, wait=False)
    assert server.wait() == status and f"the planted connector {words}" in server.log


def test_a_signal_from_outside_blames_no_connector(machine):
    server, _ = serve(machine)
    server.process.send_signal(signal.SIGABRT)
    assert server.wait() == -signal.SIGABRT and "crashed" not in server.log


def test_a_connectors_peer_and_state_reach_the_log_and_status(machine):
    server, path = serve(machine)
    assert planted.run(path, machine.root, "true")["exit_code"] == 0
    await_event(machine, "execution", connector="planted", peer="robin\x1b[2J")
    states = [(each["connector"], each["state"], each["detail"]) for each in events(machine, "connector_state")]
    assert states == [("planted", "ready", str(path)), ("planted", "failing", "the queue is full")]
    shown = machine.sonbal("status")
    assert shown.returncode == 0 and f"Server {server.pid}" in shown.stdout
    assert re.search(r"planted +failing +the queue is full\n +last heard from robin\\x1b", shown.stdout)


class TcpPeer(Client):
    def __init__(self, port, token):
        super().__init__()
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.sendall(token + b"\n")
        self.lines = self.socket.makefile("rb")

    def send(self, message):
        self.socket.sendall(json.dumps(message).encode() + b"\n")

    def receive(self):
        return json.loads(self.lines.readline())


def test_the_threaded_example_serves_only_the_holder_of_its_token(machine):
    arguments = "--connector", FIXTURES / "tcp.so", "--credential-file", f"tcp={key_file(machine, 'sesame')}"
    machine.configure("tcp", prot=1)
    assert "tcp.json:2: the only setting" in machine.sonbal(*arguments).stderr
    machine.configure("tcp", port=0)
    assert "there is no token" in machine.sonbal(*arguments[:2]).stderr
    assert re.search(r"ok +tcp token.*\nok +tcp port", machine.sonbal("doctor", *arguments).stdout)
    checked = machine.sonbal("connectors", "check", *arguments[1:])
    assert checked.returncode == 0 and "warning" not in checked.stdout, checked.stdout
    server = machine.serve(*arguments)
    port = int(wait_until(lambda: re.search(r"listening on 127.0.0.1:(\d+)", server.log), "the port")[1])
    for wrong in b"", b"sesam", b"sesame2":
        assert TcpPeer(port, wrong).lines.read() == b""
    peer = TcpPeer(port, b"sesame")
    peer.initialize()
    peer.rotate(machine.root)
    assert peer.run("cat", stdin="x" * 250000, max_output_bytes=250000).out == "x" * 250000
    await_event(machine, "execution", connector="tcp", peer=f"127.0.0.1:{peer.socket.getsockname()[1]}")
    server.close()
    assert "did not finish" not in server.log
