"""Clients that leave replies unread share one bound, and those that read are still served."""

import json
import socket

import pytest

from support.connector import compile_connector
from support.machine import SOURCE
from support.mcp import LEGACY
from support.processes import gate, wait_for_file, wait_until
from support.web import listen
from test_sdk import FROZEN, Peer, serve_example, tool

pytestmark = pytest.mark.usefixtures("capped")
MOST = 256 * 1024
MIB = 1024 * 1024
# JSON needs six bytes for each of these, in the text and again in the fields: 6 MiB in a reply.
NOISE = f"head -c {MOST} /dev/zero | tr '\\0' '\\1' | tee /dev/stderr"
LIMITED = "left many replies unread"


def noisy_job(client):
    """The arguments of a poll with a 6 MiB reply."""
    job = client.start("sh", "-c", NOISE)
    client.finish(job, max_output_bytes=1)
    return {"job_id": job["job_id"], "max_output_bytes": MOST}


def leave_unread(client, tool, **arguments):
    """Makes a call over HTTP, and reads only its reply's head. Returns that and the connection."""
    client.begin_call(tool, **arguments)
    wire = client.wires.pop()
    return wire.begin(), wire


def run_arguments(client):
    return {"workspace_token": client.token, "argv": ["sh", "-c", NOISE], "max_output_bytes": MOST}


def is_limited(result):
    return any(LIMITED in note for note in result.get("notes", ()))


def test_polls_are_limited_first_and_lose_nothing(machine):
    web = listen(machine)
    client = web.client(root=machine.root)
    poll = noisy_job(client)
    held = [leave_unread(client, "poll_process", **poll) for _ in range(8)]
    assert [head.length > 6 * MIB for head, _ in held] == [True] * 3 + [False] * 5
    job = client.start("seq", "10000")
    client.finish(job, max_output_bytes=1)
    pages = [client.poll(job, max_output_bytes=MOST)]
    while pages[-1]["more"]:
        pages.append(client.poll(job, cursor=pages[-1]["next_cursor"], max_output_bytes=MOST))
    assert is_limited(pages[0]) and LIMITED in pages[0].text
    assert "".join(page.out for page in pages).split() == list(map(str, range(1, 10001)))
    # A command's output cannot be fetched again, so it is still whole.
    assert client.run("seq", "10000", max_output_bytes=MOST).out.endswith("9999\n10000\n")
    assert len(held[0][0].read()) > 6 * MIB
    wait_until(lambda: not is_limited(client.poll(job, max_output_bytes=MOST)), "whole results")


def test_runs_are_limited_later_and_say_so(machine):
    web = listen(machine)
    client = web.client(root=machine.root)
    held = [leave_unread(client, "run_process", **run_arguments(client)) for _ in range(6)]
    assert all(head.length > 6 * MIB for head, _ in held)
    result = client.sh("seq 10000; exit 3", max_output_bytes=MOST)
    assert is_limited(result) and result["exit_code"] == 3 and result["stdout"]["truncated"]
    (machine.root / "file").write_text("x" * MOST)
    read = client.read("file", maximum_bytes=MOST)
    assert is_limited(read) and not read["eof"]
    assert read["content"]["data"] == "x" * read["next_offset"]
    for _, wire in held:
        wire.hang_up()
    wait_until(lambda: web.server.log.count("dropped the last") == 6, "each loss to be logged")
    assert client.read("file", maximum_bytes=MOST)["eof"]


def test_waiting_polls_that_wake_together_are_limited(machine):
    web = listen(machine)
    client = web.client(root=machine.root)
    job = client.start("sh", "-c", f"{gate('go')}; {NOISE}")
    poll = {"job_id": job["job_id"], "max_output_bytes": MOST, "wait_ms": 50000, "wait_for": "exit"}
    for _ in range(20):
        client.begin_call("poll_process", **poll)
    wires = [client.wires.pop() for _ in range(20)]
    client.call("ping")
    (machine.root / "go").touch()
    assert sum(wire.begin().length for wire in wires) < 20 * MIB


def test_a_ping_passes_the_polls_that_were_sent_before_it(machine):
    server = machine.ready()
    poll = {**noisy_job(server), "max_output_bytes": 2048}
    params = {"name": "poll_process", "arguments": poll}
    calls = [{"id": each, "method": "tools/call", "params": params} for each in range(100)]
    calls.append({"id": "ping", "method": "ping"})
    server.write("".join(json.dumps({"jsonrpc": "2.0", **each}) + "\n" for each in calls).encode())
    order = [server.receive()["id"] for _ in calls]
    assert order.index("ping") < 50
    assert [each for each in order if each != "ping"] == list(range(100))


def test_replies_wait_whole_for_a_stdio_client_that_reads_late(machine):
    server = machine.ready()
    job = server.start("sh", "-c", f"{gate('go')}; {NOISE}; touch done")
    poll = {"job_id": job["job_id"], "max_output_bytes": MOST, "wait_ms": 50000, "wait_for": "exit"}
    for _ in range(5):
        server.begin_call("poll_process", **poll)
    server.call("ping")
    (machine.root / "go").touch()
    wait_for_file(machine.root / "done")
    assert all(len(server.process.stdout.readline()) > 6 * MIB for _ in range(5))


def test_a_batch_answers_every_call_within_the_bound(machine):
    server = machine.ready(revision=LEGACY[1])
    server.initialize()
    params = {"name": "poll_process", "arguments": noisy_job(server)}
    server.send([{"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": params} for n in range(30)])
    line = server.process.stdout.readline()
    results = [reply["result"]["structuredContent"] for reply in json.loads(line)]
    assert len(line) < 20 * MIB and list(map(is_limited, results)) == [False] * 3 + [True] * 27


def test_a_connector_built_against_abi_1_is_counted_by_its_pauses(machine):
    plugin = machine.folder / "frozen.so"
    source = SOURCE / "sdk/examples/unix.c"
    tool("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{FROZEN}", "-o", plugin, source)
    machine.cap_mib = 1024  # The example reserves address space for all of its peers.
    serve_example(machine, plugin)
    reader, others = Peer(machine), [Peer(machine) for _ in range(3)]
    reader.rotate(machine.root)
    poll = noisy_job(reader)
    for peer in others:
        peer.begin_call("poll_process", **poll)
        peer.socket.recv(1, socket.MSG_PEEK)
    small = {**poll, "max_output_bytes": 40000}
    assert is_limited(reader.call("poll_process", **small))
    assert len(others[0].lines.readline()) > 6 * MIB
    assert not is_limited(reader.call("poll_process", **small))


HOARDER = """static enum sonbal_result hoard(const struct sonbal_host *host,
                                const struct sonbal_settings *settings, void **state)
{
    return host->count_unread(host, -1) == SONBAL_INVALID ? host->count_unread(host, %d)
                                                          : SONBAL_FAILED;
}"""


@pytest.mark.parametrize("held, runs", [(64 * MIB - 65536, True), (64 * MIB, False)])
def test_past_the_last_bound_no_tool_starts_in_any_connector(machine, held, runs):
    plugin = compile_connector(machine, '.name = "hoarder", .start = hoard', HOARDER % held)
    server = machine.serve("--connector", "stdio", "--connector", plugin)
    assert server.call("ping")["status"] == "ok"
    reply = server.reply(server.begin_call("rotate_workspace_token", root=str(machine.root)))
    assert "result" in reply if runs else "was not made" in reply["error"]["message"]
