"""MCP over HTTP in both eras: sessions, streams, disconnects, and one core for all connectors."""

import json
import socket
import struct
import uuid

import pytest
from support.mcp import LEGACY, MODERN
from support.processes import wait_until, with_marker
from support.stall import Stall
from support.web import HttpClient, endpoint_of, is_pong, listen, messages, refusal

ERAS = [LEGACY[-1], MODERN]
UNTIL_GO = "touch started; until [ -e go ]; do sleep 0.02; done; touch finished"


def begin_waiting(machine, client, **options):
    """Starts a run that ends once the file `go` exists. Returns its id and its marker."""
    marker = uuid.uuid4().hex
    argv = ["sh", "-c", UNTIL_GO, marker]
    number = client.begin_call("run_process", workspace_token=client.token, argv=argv, **options)
    wait_until((machine.root / "started").exists, "the run to start")
    return number, marker


def test_every_revision_runs_a_command_and_is_answered_in_json(machine):
    web = listen(machine)
    for revision in [*LEGACY[1:], MODERN]:
        (machine.root / revision).mkdir()
        client = web.client(revision, machine.root / revision)
        assert client.run("echo", "héllo").out == "héllo\n"
        assert client.response.getheader("Content-Type") == "application/json"
        assert (client.session is None) == (revision == MODERN)


def test_a_session_lasts_until_it_is_deleted(machine):
    web = listen(machine)
    client = web.client(LEGACY[-1])
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    body, headers = json.dumps(listing).encode(), client.headers(listing)
    assert web.ask(headers, body).status == 200
    assert web.ask({**headers, "Mcp-Session-Id": "invented"}, body).status == 404
    assert web.ask(headers, b"", "DELETE /mcp HTTP/1.1").status == 204
    assert web.ask(headers, body).status == 404
    for sent, status, cause in [
        (headers, 404, b"ended already"),
        ({"MCP-Protocol-Version": LEGACY[-1]}, 400, b"no Mcp-Session-Id"),
        ({}, 405, b"no sessions"),
    ]:
        refusal = web.ask(sent, b"", "DELETE /mcp HTTP/1.1")
        assert refusal.status == status and cause in refusal.body


def test_a_request_needs_its_session_unless_it_comes_before_initialize(machine):
    web = listen(machine)
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    for revision in LEGACY[1:]:
        headers = {**web.client(revision).headers(listing), "Mcp-Session-Id": None}
        for message in [listing, [listing]][: 2 if revision == "2025-03-26" else 1]:
            status, text = refusal(web.ask(headers, json.dumps(message).encode()))
            assert status == 400 and "Mcp-Session-Id" in text
    assert HttpClient(web, LEGACY[-1]).request("tools/list")["result"]["tools"]


def test_the_idlest_session_makes_room_for_a_new_one(machine):
    web = listen(machine)
    idle, busy = web.client(LEGACY[-1]), web.client(LEGACY[-1])
    params = {
        "protocolVersion": LEGACY[-1],
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
    ping = {"jsonrpc": "2.0", "id": 2, "method": "ping"}
    newcomer = HttpClient(web, LEGACY[-1]).encode(hello)
    wire = web.connect()
    issued = set()
    for _ in range(11):
        wire.send(newcomer * 93)
        issued.update(wire.response().getheader("Mcp-Session-Id") for _ in range(93))
    assert len(issued) == 1023
    assert [wire.send(each.encode(ping)).response().status for each in (idle, busy)] == [404, 200]


def test_headers_that_disagree_with_the_body_are_refused(machine):
    web = listen(machine)
    for header in "MCP-Protocol-Version", "Mcp-Method", "Mcp-Name":
        for value in None, "2025-11-25":
            response = web.ask({header: value})
            assert (response.status, json.loads(response.body)["error"]["code"]) == (400, -32020)
    assert is_pong(web.ask({"Mcp-Name": "=?base64?cGluZw==?="}))


@pytest.mark.parametrize("revision", ERAS)
def test_progress_streams_while_the_command_runs(machine, revision):
    client = listen(machine).client(revision, machine.root)
    number, _ = begin_waiting(machine, client, meta={"progressToken": "p"})
    client.pump()
    assert client.notifications[0]["params"]["progressToken"] == "p"
    assert client.response.getheader("Content-Type") == "text/event-stream"
    assert client.response.getheader("X-Accel-Buffering") == "no"
    (machine.root / "go").touch()
    assert client.result(number)["exit_code"] == 0


def test_a_long_silence_becomes_a_stream_with_comments(machine):
    web = listen(machine, idle_timeout_ms=300)
    client = web.client(MODERN, machine.root)
    number, _ = begin_waiting(machine, client)
    wire = client.wires.pop()
    response = wire.begin()
    assert response.read(6) == b":\n\n:\n\n"
    (machine.root / "go").touch()
    assert [message["id"] for message in messages(response)] == [number]


@pytest.mark.parametrize(
    "how", ["close", "reset", "close while streaming", "close after pipelining"]
)
def test_a_disconnect_cancels_a_modern_request(machine, how):
    web = listen(machine)
    client = web.client(MODERN, machine.root)
    meta = {"progressToken": 1} if "streaming" in how else None
    _, marker = begin_waiting(machine, client, meta=meta, timeout_ms=100000)
    wire = client.wires.pop()
    if how == "reset":
        wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    elif "streaming" in how:
        wire.begin()
    elif "pipelining" in how:
        wire.send(web.request())
    wire.hang_up()
    wait_until(lambda: not with_marker(marker), "the run to be cancelled")
    wait_until(lambda: client.call("ping")["slots"]["used"] == 0, "its slot")


@pytest.mark.parametrize("still_reading", [False, True])
def test_a_disconnect_leaves_an_older_request_running(machine, still_reading):
    web = listen(machine)
    client = web.client(LEGACY[-1], machine.root)
    _, marker = begin_waiting(machine, client)
    wire = client.wires.pop()
    wire.socket.shutdown(socket.SHUT_WR)
    if not still_reading:
        wire.hang_up()
    # A later disconnect that has taken effect shows that the first was seen.
    (machine.root / "other").mkdir()
    modern = web.client(MODERN, machine.root / "other")
    modern.begin_call("run_process", workspace_token=modern.token, argv=["sleep", "100"])
    wait_until(lambda: client.call("ping")["slots"]["used"] == 2, "both runs")
    modern.wires.pop().hang_up()
    wait_until(lambda: client.call("ping")["slots"]["used"] < 2, "the cancellation")
    assert with_marker(marker)
    (machine.root / "go").touch()
    wait_until((machine.root / "finished").exists, "the run to finish")
    if still_reading:
        assert next(messages(wire.begin()))["result"]["structuredContent"]["exit_code"] == 0


def test_an_older_request_is_cancelled_by_its_own_session_and_gets_no_response(machine):
    web = listen(machine)
    client = web.client(LEGACY[-1], machine.root)
    number, marker = begin_waiting(machine, client)
    web.client(LEGACY[-1]).notify("notifications/cancelled", {"requestId": number})
    wire = client.wires.pop()
    assert client.call("ping")["slots"]["used"] == 1
    client.notify("notifications/cancelled", {"requestId": number})
    response = wire.begin()
    assert (response.status, list(messages(response))) == (200, [])
    assert not with_marker(marker)


def test_stdio_and_http_share_one_core(machine):
    stdio = machine.ready("--connector", "stdio", "--connector", "http", "--port", "0")
    client = endpoint_of(machine, stdio).client()
    job = stdio.start("echo", "from stdio")
    assert client.finish(job).out == "from stdio\n"
    client.rotate(machine.root)
    assert stdio.run("true")["status"] == "stale_workspace_token"
    assert stdio.finish(client.start("echo", "from http")).out == "from http\n"
    stdio.rotate(machine.root)
    assert client.run("true")["status"] == "stale_workspace_token"


def test_a_shutdown_ends_the_work_answers_it_and_closes_every_connection(machine):
    web = listen(machine)
    client = web.client(MODERN, machine.root)
    idle, upload = web.connect(), web.connect()
    upload.send(web.request({"Expect": "100-continue"})[:-1]).read(25)
    _, marker = begin_waiting(machine, client)
    web.server.process.terminate()
    assert client.wires.pop().response().status in (200, 503)
    assert upload.response().status == 503
    assert idle.is_closed()
    assert web.server.wait() == 0
    assert not with_marker(marker)


def test_a_request_that_a_shutdown_kept_from_starting_is_told_so(machine):
    stall = Stall(machine, "serving")
    web = listen(machine, *stall.arguments)
    with stall.at("serving"):
        wire = web.connect().send(web.request())
        assert web.ask({}, b"", "GET /health HTTP/1.1").status == 200
        web.server.process.terminate()
    response = wire.response()
    status, message = refusal(response)
    assert status == 503 and "shutting down" in message and response.getheader("Retry-After")
    assert wire.is_closed() and web.server.wait() == 0
