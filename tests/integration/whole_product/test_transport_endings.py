"""What ends a wait, a call or the server: a timer after a suspension, a cancel, the end of input."""

import contextlib
import json
import signal
import socket
import time

import pytest

from support.mcp import LEGACY
from support.processes import gate, state, wait_for_file, wait_until, with_marker
from support.web import HttpClient, is_pong, listen

TIMEOUT_MS = 1000


@contextlib.contextmanager
def suspended(server):
    """The process stays stopped until each of its timers of TIMEOUT_MS is overdue."""
    server.process.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: state(server.pid) == "T", "the server to stop")
        overdue = time.monotonic() + TIMEOUT_MS / 1000 + 0.01
        yield
        wait_until(lambda: time.monotonic() > overdue, "the timers to be overdue")
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_after_a_suspension_both_loops_read_their_input_before_their_timers(machine):
    web = listen(machine, read_timeout_ms=TIMEOUT_MS)
    client = web.client(root=machine.root)
    job = client.start("sh", "-c", f"{gate('go')}; echo in time; touch done; sleep 100")
    request = web.request()
    punctual, late = (web.connect().send(request[:10]) for _ in range(2))
    poll = client.begin_call("poll_process", job_id=job["job_id"], wait_ms=TIMEOUT_MS)
    assert is_pong(web.ask())
    with suspended(web.server):
        punctual.send(request[10:])
        (machine.root / "go").touch()
        wait_for_file(machine.root / "done")
    outcomes = client.result(poll).out, punctual.response().status, late.response().status
    assert outcomes == ("in time\n", 200, 408)


def begin_twins(machine, client):
    """Starts two runs with the id 7."""
    for name in "a", "b":
        script = f"touch {name}; {gate('go')}; echo {name}; : {machine.folder.name}-twin"
        arguments = {"workspace_token": client.token, "argv": ["sh", "-c", script]}
        params = {"name": "run_process", "arguments": arguments}
        client.send({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params})
        wait_for_file(machine.root / name)


@pytest.fixture(params=["http", "stdio"])
def client(request, machine):
    if request.param == "stdio":
        return machine.ready()
    return listen(machine).client(LEGACY[-1], machine.root)


def test_one_cancel_ends_neither_of_two_calls_that_share_an_id(machine, client):
    begin_twins(machine, client)
    client.notify("notifications/cancelled", {"requestId": 7})
    if not isinstance(client, HttpClient):
        client.request("ping")  # On stdio, only this shows that the cancel has been read.
    (machine.root / "go").touch()
    wait_until(lambda: not with_marker(f"{machine.folder.name}-twin"), "both to end")
    results = [client.receive()["result"]["structuredContent"] for _ in range(2)]
    assert sorted(each["stdout"]["data"] for each in results) == ["a\n", "b\n"]


def test_two_cancels_end_both(machine, client):
    begin_twins(machine, client)
    for _ in range(2):
        client.notify("notifications/cancelled", {"requestId": 7})
    wait_until(lambda: not with_marker(f"{machine.folder.name}-twin"), "both to end")


# More than the host takes from a client that does not read, and less than the kernel then holds.
LISTINGS = 1500
REQUESTS = b"".join(b'{"jsonrpc":"2.0","id":%d,"method":"tools/list"}\n' % n for n in range(LISTINGS))


def test_the_end_of_input_is_noticed_behind_unread_replies(machine):
    server = machine.ready()
    server.start("sh", "-c", f"touch began; sleep 100; : {machine.folder.name}-job")
    wait_for_file(machine.root / "began")
    server.write(REQUESTS)
    server.process.stdin.close()
    assert server.wait() == 0 and "were not run" in server.log
    assert not with_marker(f"{machine.folder.name}-job")


def test_so_is_the_shutdown_of_a_socket(machine):
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            server = machine.serve(stdin=theirs, stdout=theirs)
        ours.sendall(REQUESTS)
        ours.shutdown(socket.SHUT_WR)
        assert server.wait() == 0 and "were not run" in server.log


def test_a_client_that_closes_its_end_and_then_reads_gets_every_reply(machine):
    server = machine.serve()
    server.write(REQUESTS)
    server.process.stdin.close()
    lines = server.process.stdout.readlines()
    assert len(lines) == LISTINGS and json.loads(lines[-1])["id"] == LISTINGS - 1
    assert server.wait() == 0
