"""The openai connector against a tunnel that fails."""

import collections
import contextlib
import email.utils
import json
import os
import random
import time

import pytest

from support import tunnel_faults as faults
from support.machine import SANITIZED, Machine
from support.openai import PING, Rig
from support.processes import descriptor_count, memory_kib, wait_until
from support.tunnel import Exchange, Tunnel

OK = b"HTTP/1.1 200 OK\r\n"
BROKEN_REPLIES = {
    "closed": faults.close,
    "reset": faults.reset,
    "reset in the head": faults.raw(OK + b"Content-Le", then=faults.reset),
    "reset in the body": faults.raw(OK + b"Content-Length: 99\r\n\r\n{", then=faults.reset),
    "cut in the status": faults.raw(b"HTTP/1.1 2"),
    "cut in the head": faults.raw(OK + b"Content-Le"),
    "cut in the body": faults.raw(OK + b"Content-Length: 99\r\n\r\n{"),
    "cut in a chunk": faults.raw(OK + b"Transfer-Encoding: chunked\r\n\r\n9\r\n{"),
    "garbage": faults.raw(b"\0\xffSSH-2.0\r\n\r\n"),
    "status 000": faults.raw(b"HTTP/1.1 000 What\r\nContent-Length: 0\r\n\r\n"),
    "huge head": faults.raw(OK + b"A: " + b"a" * 100000 + b"\r\n\r\n"),
    "huge length": faults.raw(OK + b"Content-Length: 99999999999\r\n\r\n", then=faults.silence),
}
PASSING = {code: faults.status(code) for code in (408, 429, 502, 503, 504)}
BAD_POLLS = {
    **BROKEN_REPLIES,
    **PASSING,
    500: faults.status(500),
    "a web page": faults.body(b"<html>Sign in</html>"),
    "no list": faults.body(b'{"commands": 7}'),
    "half a list": faults.body(b'{"commands": [{"request_id": "'),
}


@pytest.fixture
def new_rig():
    """Makes rigs on machines of their own, for cases whose waits can then overlap."""
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(Rig(stack.enter_context(contextlib.closing(Machine()))))


def fail_first_posts(tunnel, first_faults, message=PING, **members):
    """Sends a command for each fault, all at once, so that their waits overlap. Returns them."""
    commands = [tunnel.command(message, **members) for _ in first_faults]
    pending = {each["request_id"]: fault for each, fault in zip(commands, first_faults)}

    def route(exchange):
        pending.pop(json.loads(exchange.call.body)["request_id"], Exchange.take_post)(exchange)

    tunnel.choose_fault = lambda stage: route if stage == "response" else None
    tunnel.push(*commands)
    return commands


def test_polling_recovers_from_each_fault(new_rig):
    rigs, waiting = [new_rig() for _ in range(3)], list(BAD_POLLS.values())
    for rig in rigs:
        rig.serve()
    while waiting:
        sent = []
        for rig in rigs[: len(waiting)]:
            rig.tunnel.inject("poll", waiting.pop())
            sent.append(rig.tunnel.send(PING))
        assert all(rig.tunnel.answer(each)["resp_code"] == 200 for rig, each in zip(rigs, sent))
    lines = "".join(rig.server.log for rig in rigs).splitlines()
    for reason in (
        "not HTTP",
        "too large",
        "before the reply was whole",
        "HTTP 500",
        "service's JSON",
    ):
        assert any("retrying: " in line and reason in line for line in lines)


def test_an_answer_is_repeated_byte_for_byte_and_its_work_is_not(rig):
    rig.machine.configure("sonbal", max_work_slots=32)
    client = rig.ready()
    cases = [*BROKEN_REPLIES.values(), *PASSING.values(), faults.once_taken(faults.reset)]
    message = client.shell_call("echo >>log")
    for command in fail_first_posts(rig.tunnel, cases, message):
        rig.tunnel.answer(command)
        rig.tunnel.wait(lambda: len(rig.posts(command)) == 2, "the second post")
        first, second = rig.posts(command)
        assert (first.body, first.headers.items()) == (second.body, second.headers.items())
    assert (rig.machine.root / "log").read_text() == "\n" * len(cases)


@pytest.mark.parametrize("stage", ["accept", "upload"])
def test_a_break_before_a_call_is_read_is_retried(rig, stage):
    rig.tunnel.inject(stage, faults.reset, faults.close, faults.raw(b"\x16\x03\x03\x10\0cut"))
    rig.serve()
    rig.ping()
    assert not rig.tunnel.faults[stage]


def test_an_answer_that_is_refused_is_not_repeated(rig):
    rig.serve()
    refused = []
    for code in 301, 400, 401, 403, 404, 500:
        rig.tunnel.inject("response", faults.status(code))
        refused.append(rig.tunnel.send(PING))
        rig.await_log(f"dropped the answer to {refused[-1]['request_id']}: ")
        assert f"HTTP {code}" in rig.server.log
    rig.tunnel.inject("response", faults.status(503), faults.status(503))
    rig.ping()
    assert [len(rig.posts(each)) for each in refused] == [1] * len(refused)


def test_an_error_stands_in_for_an_answer_that_is_too_large(rig):
    client = rig.ready()
    rig.tunnel.inject("response", faults.status(413), faults.status(503))
    answer = rig.tunnel.ask(client.shell_call("echo ran >>count"))
    assert (answer["resp_code"], answer["resp_json"]["id"]) == (200, "direct")
    assert "ask for less with max_output_bytes" in answer["resp_json"]["error"]["message"]
    assert (rig.machine.root / "count").read_text() == "ran\n"
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    for message, posts in (PING, 2), (notice, 1):
        rig.tunnel.inject("response", *[faults.status(413)] * posts)
        command = rig.tunnel.send(message)
        rig.await_log(f"dropped the answer to {command['request_id']}: ", posts)
        rig.ping()
        assert len(rig.posts(command)) == posts


def test_a_deadline_ends_the_attempts_to_answer(rig):
    rig.serve()
    stubborn = faults.status(503, Retry_After=99999999999999999999999), faults.silence
    commands = fail_first_posts(rig.tunnel, stubborn, response_timeout="2s")
    rig.await_log("its answer is dropped", 2)
    rig.ping()
    assert [len(rig.posts(each)) for each in commands] == [1, 1]


def test_retry_after_is_a_least_delay_in_seconds_or_as_any_date(rig):
    tunnel = rig.tunnel
    rig.configure()
    rig.launch(env={"TZ": "EAST-9"})
    rig.ping()
    when = int(time.time()) + 2
    due, started = when - time.time() + time.monotonic(), time.monotonic()
    forms = "%a, %d %b %Y %T GMT", "%A, %d-%b-%y %T GMT", "%a %b %e %T %Y"
    dated = [faults.status(503, Retry_After=time.strftime(f, time.gmtime(when))) for f in forms]
    in_seconds = faults.status(429, Retry_After=1)
    commands = fail_first_posts(tunnel, [in_seconds, *dated])
    tunnel.wait(lambda: not tunnel.queue, "the commands to be taken")
    tunnel.inject("poll", in_seconds)
    assert tunnel.answer(tunnel.send(PING)) and time.monotonic() - started > 0.99
    assert all(tunnel.answer(each) for each in commands)
    first, *others = (rig.posts(each)[1].at for each in commands)
    assert first - started > 0.99 and min(others) > due - 0.05


def test_a_senseless_retry_after_is_ignored(rig):
    rig.serve()
    values = "-900", "900.5", "900 s", "soon", "", email.utils.formatdate(0, usegmt=True)
    senseless = [faults.status(429, Retry_After=each) for each in values]
    for command in fail_first_posts(rig.tunnel, [*senseless, faults.status(502, Retry_After=900)]):
        assert rig.tunnel.answer(command) and len(rig.posts(command)) == 2


def test_empty_polls_are_paced_and_keep_their_connection(rig):
    rig.tunnel.inject("poll", faults.body(b'{"commands": []}'))
    rig.serve(poll_timeout_ms=1)
    rig.tunnel.wait(lambda: len(rig.tunnel.calls) >= 2, "two polls")
    count, before = len(rig.tunnel.calls), time.monotonic()
    rig.tunnel.wait(lambda: len(rig.tunnel.calls) >= count + 5, "five more")
    assert time.monotonic() - before > 0.25
    rig.ping()
    assert len({call.peer for call in rig.tunnel.seen("poll")}) == 1
    assert "retrying" not in rig.server.log


def test_a_refusal_is_explained_and_retried_slowly(new_rig):
    cases = {
        "key refused (HTTP 401 invalid_api_key); use an API key": (401, "invalid_api_key"),
        "; set organization_id": (403, "tunnel_active_organization_required"),
        "tunnel_use_forbidden); check tunnel_id": (401, "tunnel_use_forbidden"),
        "tunnel not found (HTTP 404); check tunnel_id": (404,),
    }
    rigs = {words: new_rig() for words in cases}
    for words, rig in rigs.items():
        rig.tunnel.inject("poll", faults.status(*cases[words]))
        rig.serve()
    for words, rig in rigs.items():
        rig.ping()
        first, second = rig.tunnel.calls[:2]
        assert second.at - first.at > 1.9
        assert words in rig.server.log and rig.tunnel.key not in rig.server.log


def test_a_redirect_is_not_followed(rig):
    with Tunnel(rig.machine.folder, names=None) as other:
        location = other.settings["base_url"] + other.path + "/poll?limit=1&timeout_ms=1"
        rig.tunnel.inject("response", faults.status(307, Location=location))
        rig.serve()
        rig.tunnel.send(PING)
        rig.await_log("never followed (HTTP 307)")
        rig.tunnel.inject("poll", faults.status(302, Location=location))
        rig.await_log("never followed (HTTP 302); set base_url")
        assert not other.calls


def test_an_endless_body_is_cut_off(rig):
    def endless(exchange):
        exchange.request.sendall(OK + b"Transfer-Encoding: chunked\r\n\r\n")
        while True:
            exchange.request.sendall(b"100000\r\n" + b" " * 0x100000 + b"\r\n")

    rig.tunnel.inject("poll", endless)
    rig.tunnel.inject("response", endless)
    rig.serve()
    rig.ping()
    assert rig.server.log.count("the reply is too large") == 2


def test_a_server_that_never_answers_is_given_up_on(new_rig):
    rigs = {stage: new_rig() for stage in ("accept", "poll", "response")}
    commands = {stage: rig.tunnel.send(PING) for stage, rig in rigs.items()}
    for stage, rig in rigs.items():
        rig.tunnel.inject(stage, faults.silence)
        rig.serve(poll_timeout_ms=200)
    for stage, rig in rigs.items():
        assert rig.tunnel.answer(commands[stage])["resp_code"] == 200
        assert "timed out" in rig.server.log


def test_work_outlasts_an_outage_and_each_change_is_logged_once(rig):
    client = rig.ready()
    os.mkfifo(rig.machine.root / "gate")
    command = rig.tunnel.send(client.shell_call("cat gate"))
    with open(rig.machine.root / "gate", "w") as gate:
        rig.tunnel.close()
        rig.await_log("retrying: cannot connect to 127.0.0.1")
        rig.await_log("Connection refused; if it lasts, check the network")
        gate.write("done")
    rig.await_log("retrying answers: cannot connect")
    rig.tunnel.inject("poll", *[faults.status(500)] * 2)
    rig.tunnel.listen()
    assert "done" in json.dumps(rig.tunnel.answer(command))
    rig.ping()
    assert [rig.server.log.count(text) for text in ("connected to", "HTTP 500")] == [2, 1]


def test_a_connection_that_the_service_closed_is_replaced_quietly(rig):
    rig.serve()
    for _ in range(3):
        rig.ping()
        rig.tunnel.inject("poll", faults.close)
        rig.ping()
    assert "retrying" not in rig.server.log


@pytest.mark.timeout(400)
def test_ten_thousand_commands_with_a_tenth_of_calls_failing(rig):
    client, tunnel, chance = rig.ready(), rig.tunnel, random.Random(3)
    tunnel.batch_size = 100
    taken = [faults.once_taken(each) for each in (faults.reset, PASSING[504])]
    choices = {
        "poll": list(BAD_POLLS.values()),
        "response": [*BROKEN_REPLIES.values(), *list(PASSING.values()) * 8, *taken],
    }
    injected = collections.Counter()

    def choose(stage):
        if stage in choices and chance.random() < 0.1:
            injected[stage] += 1
            return chance.choice(choices[stage])

    def serve(numbers):
        live = {}
        for number in numbers:
            message = client.shell_call(f"echo {number} >>log") if number % 50 == 0 else PING
            expired = number % 150 == 0
            command = tunnel.command(
                {**message, "id": number}, response_timeout="0s" if expired else "5m"
            )
            tunnel.push(*[command] * (2 if number % 250 == 0 else 1))
            if not expired:
                live[number] = command
        # Tunnel.answer would wake for every call.
        wait_until(lambda: not tunnel.queue, "the commands to be taken", timeout=150)
        answers = {number: tunnel.answer(each)["resp_json"] for number, each in live.items()}
        assert all(answer["id"] == number for number, answer in answers.items())
        results = {
            number: each["result"].get("structuredContent", {}) for number, each in answers.items()
        }
        ran = [number for number, result in results.items() if result.get("status") == "exited"]
        descriptors = descriptor_count(rig.server.pid) if os.geteuid() == 0 else 0
        return ran, memory_kib(rig.server.pid), descriptors

    tunnel.choose_fault = choose
    early, memory_before, descriptors_before = serve(range(5000))
    late, memory_after, descriptors_after = serve(range(5000, 10000))
    assert sorted(map(int, (rig.machine.root / "log").read_text().split())) == early + late
    assert len(early + late) > 100 and injected["response"] > 900 and injected["poll"] > 0
    # The slack is for connections and idle keepers that happen to be open.
    assert descriptors_after <= descriptors_before + 24
    assert SANITIZED or memory_after <= memory_before + 1024
