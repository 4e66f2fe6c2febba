"""The tunnel connector's sizes and waits, at their limit and just past it."""

import fcntl
import json
import os
import select
import signal
import socket
import threading

import pytest

from support import tunnel_faults as faults
from support.addresses import NAME, addresses, is_dialled, with_hosts
from support.clock import MINUTE, SECOND, Clock
from support.openai import PING, Rig, tool_call
from support.processes import wait_for_file, wait_until
from support.sandbox import put

pytestmark = pytest.mark.usefixtures("capped")
MIB = 1024 * 1024


@pytest.fixture
def rig(machine):
    machine.environment["SSL_CERT_FILE"] = os.devnull
    with Rig(machine, names=None, check=None) as rig:
        rig.tunnel.settings["poll_timeout_ms"] = 120_000
        yield rig


@pytest.fixture
def clock(machine, rig):
    """It runs again before the rig stops its server."""
    with Clock(machine) as stopped:
        yield stopped


def await_calls(rig, route, count):
    rig.tunnel.wait(lambda: len(rig.tunnel.seen(route)) >= count, f"{count} calls of {route}")


def await_refusals(rig, clock, count):
    """Returns once the connector has had the replies to so many posts."""
    wait_until(lambda: rig.refused >= count, "a refusal")
    clock.settle()


def refuse_posts(rig, code, **headers):
    def refuse(exchange):
        faults.status(code, **headers)(exchange)
        rig.refused += 1

    rig.refused = 0
    rig.tunnel.choose_fault = lambda stage: refuse if stage == "response" else None


def accept_posts(rig):
    rig.tunnel.choose_fault = lambda stage: None


def times_out_at(rig, clock, limit):
    clock.reach(limit, lambda: "timed out" not in rig.server.log)
    rig.await_log("timed out")


@pytest.mark.parametrize(
    "name, limit", [("tunnel_id", 256), ("organization_id", 256), ("base_url", 2047)]
)
def test_a_setting(rig, name, limit):
    start = rig.tunnel.settings["base_url"] + "/" if name == "base_url" else ""
    server = rig.serve(**{name: start.ljust(limit + 1, "x")})
    assert server.wait() == 1 and name in server.log and str(limit) in server.log
    assert not rig.tunnel.calls
    rig.serve(**{name: start.ljust(limit, "x")})
    rig.tunnel.wait(lambda: rig.tunnel.calls, "a poll")


def test_the_longest_poll(rig):
    assert rig.serve(poll_timeout_ms=120_001).wait() == 1 and "120000" in rig.server.log


def test_the_key(rig):
    rig.key_file.write_text("k" * 4097)
    assert rig.serve().wait() == 1 and "4,096 bytes" in rig.server.log
    rig.tunnel.key = "k" * 4096
    rig.key_file.write_text(rig.tunnel.key)
    rig.serve()
    rig.ping()


@pytest.mark.parametrize(
    "name, limit, status",
    [("request_id", 1024, 200), ("channel", 1024, 400), ("shard_token", 8192, 200)],
)
def test_a_member_of_a_command(rig, name, limit, status):
    rig.serve()
    rig.tunnel.send(PING, **{name: "x" * (limit + 1)})
    assert rig.tunnel.ask(PING, **{name: "x" * limit})["resp_code"] == status
    assert f"its {name}" in rig.server.log and len(rig.tunnel.seen("response")) == 1


def test_the_reply_to_a_poll_and_to_an_answer(rig):
    command = rig.tunnel.command(PING)
    too_large = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n"
    largest = json.dumps({"commands": [command]}).encode().ljust(64 * MIB)
    rig.tunnel.inject("poll", faults.raw(too_large % (64 * MIB + 1)), faults.body(largest))
    rig.tunnel.inject(
        "response", faults.raw(too_large % (MIB + 1)), faults.once_taken(faults.body(b" " * MIB))
    )
    rig.serve()
    rig.await_log("answers are getting through again")
    assert rig.server.log.count("the reply is too large") == len(rig.posts(command)) == 2


def test_the_connections_for_answers(rig):
    tunnel, gate = rig.tunnel, threading.Event()
    tunnel.inject("response", *[lambda exchange: (gate.wait(), exchange.take_post())] * 9)
    commands = [tunnel.command(PING) for _ in range(9)]
    tunnel.push(*commands)
    rig.serve()
    await_calls(rig, "response", 8)
    gate.set()
    assert all(map(tunnel.answer, commands))
    assert len({call.peer for call in tunnel.seen("response")}) == 8


def test_the_answers_that_are_not_delivered(rig, clock):
    client, tunnel = rig.ready(), rig.tunnel
    job = client.start("sh", "-c", "head -c 262144 /dev/zero | tr '\\0' '\\1' | tee /dev/stderr")
    client.finish(job, max_output_bytes=1)
    large = tool_call("poll_process", job_id=job["job_id"], max_output_bytes=256 * 1024)
    refuse_posts(rig, 429, Retry_After=1)
    earlier, commands = len(tunnel.seen("response")), []
    for _ in range(5):
        commands.append(tunnel.send(large))
        await_refusals(rig, clock, len(commands))
    sizes = [len(call.body) for call in tunnel.seen("response")[earlier:]]
    assert [size > 6 * MIB for size in sizes] == [True] * 3 + [False] * 2
    accept_posts(rig)
    clock.move(SECOND)
    assert {tunnel.answer(each)["resp_code"] for each in commands} == {200}


def test_the_progress_that_waits(rig, clock):
    client, tunnel = rig.ready(), rig.tunnel
    refuse_posts(rig, 429, Retry_After=20)
    run = tunnel.send(client.shell_call("touch began; exec sleep 100", {"progressToken": 1}))
    wait_for_file(rig.machine.root / "began")
    clock.skip(SECOND)
    await_refusals(rig, clock, 1)
    accept_posts(rig)
    # The 20 s count from when the connector read the refusal, which may be a skip or two later.
    for _ in range(12):
        clock.skip(2 * SECOND)
    heard = tunnel.notifications[run["request_id"]]
    tunnel.wait(lambda: len(heard) >= 8, "the progress that waited")
    clock.skip(2 * SECOND)
    tunnel.wait(lambda: heard[-1]["params"]["progress"] == 27, "later progress")
    seconds = [each["params"]["progress"] for each in heard]
    assert [each for each in seconds if each < 21] == list(range(1, 17, 2))


def test_the_commands_that_are_known_if_delivered_again(rig, clock):
    tunnel, taken = rig.tunnel, threading.Event()
    tunnel.inject("response", lambda exchange: (exchange.take_post(), taken.set()))
    rig.serve()
    first = tunnel.send(PING)
    taken.wait()
    clock.settle()

    def runs_again():
        log = rig.server.log
        tunnel.push(first)
        wait_until(lambda: rig.server.log != log, "it to be skipped, or answered for nothing")
        return "no longer awaited" in rig.server.log

    others = [tunnel.command(PING) for _ in range(4095)]
    tunnel.push(*others)
    assert all(map(tunnel.answer, others)) and not runs_again()
    rig.ping()
    wait_until(runs_again, "the first to be forgotten")


def test_silence_on_a_poll(rig, clock):
    rig.serve(poll_timeout_ms=...)
    await_calls(rig, "poll", 1)
    times_out_at(rig, clock, 40 * SECOND)


def test_a_poll_that_drips(rig, clock):
    polls = []
    rig.tunnel.inject("poll", lambda exchange: (polls.append(exchange), faults.silence(exchange)))
    rig.serve()
    [poll] = wait_until(lambda: polls, "a poll")
    for byte in b"HT":
        clock.skip(4 * MINUTE)
        poll.request.sendall(bytes([byte]))
    times_out_at(rig, clock, 2 * MINUTE)


def test_silence_on_an_answer(rig, clock):
    rig.tunnel.inject("response", faults.silence)
    rig.serve()
    command = rig.tunnel.send(PING)
    await_calls(rig, "response", 1)
    times_out_at(rig, clock, 10 * SECOND)
    clock.run()
    assert rig.tunnel.answer(command)


@pytest.mark.parametrize("setting, scheme", [("proxy", "http"), ("base_url", "https")])
def test_a_proxy_or_tls_that_does_not_answer(rig, clock, setting, scheme):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        rig.serve(**{setting: f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"})
        with listener.accept()[0] as peer:
            peer.recv(1)
            times_out_at(rig, clock, 10 * SECOND)


def dial_by_name(rig, port):
    rig.configure(base_url=f"https://{NAME}:{port}")
    rig.launch(before=with_hosts(rig.machine))


def test_a_lookup_that_does_not_answer(rig, clock):
    with open(put(rig.machine.folder / "hosts", "")) as held:
        # A lease holds up whoever opens the file, and tells its holder by a signal.
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        dial_by_name(rig, rig.tunnel.port)
        wait_until(lambda: fcntl.fcntl(held, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the lookup")
        times_out_at(rig, clock, 10 * SECOND)


@pytest.mark.parametrize("silent", [2, 3])
def test_the_addresses_of_the_service(rig, clock, silent):
    with addresses(rig.machine, *["silent"] * silent, "accepts") as (port, last):
        dial_by_name(rig, port)
        for number in range(1, silent + 1):
            wait_until(lambda: is_dialled(number, port), "an attempt")
            clock.reach(4 * SECOND, lambda: is_dialled(number, port))
        if silent == 2:
            last.accept()[0].close()
        else:
            rig.await_log("timed out")
            assert not select.select([last], [], [], 0)[0]


def test_retrying_an_answer(rig, clock):
    refuse_posts(rig, 503)
    rig.serve()
    rig.tunnel.send(PING)
    await_refusals(rig, clock, 1)
    clock.move(10 * MINUTE - 1)
    await_refusals(rig, clock, 2)
    assert "dropped" not in rig.server.log
    clock.move(200)  # The pause after a second failure.
    rig.await_log("dropped the answer")


def test_an_idle_connection_for_answers(rig, clock):
    refuse_posts(rig, 404)
    rig.serve()
    for count, idle in enumerate([0, 55 * SECOND, 55 * SECOND + 1], 1):
        clock.skip(idle)
        rig.tunnel.send(PING)
        await_refusals(rig, clock, count)
    first, second, third = (call.peer for call in rig.tunnel.seen("response"))
    assert first == second != third


def test_the_longest_retry_after(rig, clock):
    refuse_posts(rig, 429, Retry_After=301)
    rig.serve()
    command = rig.tunnel.send(PING)
    await_refusals(rig, clock, 1)
    accept_posts(rig)
    clock.reach(5 * MINUTE, lambda: not rig.tunnel.answers)
    assert rig.tunnel.answer(command)
