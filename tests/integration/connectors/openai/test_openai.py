"""The openai connector's protocol, against a tunnel that works."""

import json
import os
import threading

import pytest

from support import tunnel_faults as faults
from support.mcp import LEGACY, MODERN
from support.openai import PING, Rig, TunnelClient, tool_call
from support.stall import Stall

pytestmark = pytest.mark.usefixtures("capped")


@pytest.mark.parametrize("revision", [LEGACY[-1], MODERN])
def test_the_main_job(rig, revision):
    rig.serve()
    client = TunnelClient(rig.tunnel, revision)
    client.request("server/discover") if revision == MODERN else client.initialize()
    client.rotate(rig.machine.root)
    assert client.run("tee", "note", stdin='naïve "text"\n').out == 'naïve "text"\n'
    assert client.read("note")["content"]["data"] == 'naïve "text"\n'
    job = client.finish(client.start("sh", "-c", "cat note; exit 3"))
    assert (job["exit_code"], job.out) == (3, 'naïve "text"\n')
    assert rig.server.log.count("connected to 127.0.0.1") == 1
    assert len({call.headers["X-Tunnel-Client-Instance-Id"] for call in rig.tunnel.calls}) == 1
    assert rig.tunnel.calls[0].query == {"limit": "25", "timeout_ms": "15000"}


def test_discover_and_then_initialize_twice(rig):
    rig.serve()
    discovered = TunnelClient(rig.tunnel, MODERN).request("server/discover")
    assert MODERN in discovered["result"]["supportedVersions"]
    for _ in range(2):
        assert rig.client.initialize()["protocolVersion"] == LEGACY[-1]
        acknowledgement = rig.tunnel.answer(rig.client.last)
        assert (acknowledgement["resp_type"], acknowledgement["resp_code"]) == ("notify_ack", 202)
    assert rig.client.session
    assert rig.client.call("ping")["status"] == "ok"


@pytest.mark.parametrize("headers", [..., None, {"Mcp-Session-Id": ["from-before-a-restart"]}])
def test_a_tool_call_can_be_the_first_message(rig, headers):
    rig.serve()
    answer = rig.tunnel.ask(tool_call("ping"), headers=headers, channel="main", novel={"a": [1]})
    assert answer["resp_json"]["result"]["structuredContent"]["status"] == "ok"
    assert (answer["resp_code"], answer["channel"]) == (200, "main")
    assert answer["resp_headers"] == {"Content-Type": ["application/json"]}


def test_ids_errors_and_statuses_pass_unchanged(rig):
    rig.serve()
    for number in 0, -1, 2**53 + 1, "", 'é"\\ }':
        answer = rig.tunnel.ask({**PING, "id": number, "method": "nothing"})["resp_json"]
        assert (answer["id"], answer["error"]["code"]) == (number, -32601)
    modern = TunnelClient(rig.tunnel, MODERN)
    assert modern.request("nothing")["error"]["code"] == -32601
    assert rig.tunnel.answer(modern.last)["resp_code"] == 404
    modern.call("ping")
    message = next(
        each for each in rig.tunnel.commands.values() if "Mcp-Name" in each.get("headers", {})
    )
    for name, value, code in (
        ("mcp-name", " ping ", 200),
        ("MCP-NAME", "x", 400),
        ("mcp-method", "x", 400),
    ):
        assert rig.tunnel.ask(message["jsonrpc"], headers={name: [value]})["resp_code"] == code


def test_a_batch_longer_than_the_limit_is_served_whole(rig):
    rig.tunnel.batch_size = 1100
    commands = [rig.tunnel.command({**PING, "id": number}) for number in range(1100)]
    rig.tunnel.push(*commands)
    rig.serve(poll_limit=2)
    assert [rig.tunnel.answer(each)["resp_json"]["id"] for each in commands] == list(range(1100))
    assert rig.tunnel.calls[0].query["limit"] == "2"


def test_answers_overtake_a_long_run_on_one_reused_connection(rig):
    client = rig.ready()
    os.mkfifo(rig.machine.root / "gate")
    slow = rig.tunnel.send(client.shell_call("cat gate"))
    job = client.start("sleep", "100")
    assert client.call("cancel_process", job_id=job["job_id"])["status"] == "cancelling"
    for _ in range(50):
        rig.ping()
    assert slow["request_id"] not in rig.tunnel.answers
    (rig.machine.root / "gate").write_text("open")
    assert (
        rig.tunnel.answer(slow)["resp_json"]["result"]["structuredContent"]["stdout"]["data"]
        == "open"
    )
    polls, posts = (
        {call.peer for call in rig.tunnel.seen(route)} for route in ("poll", "response")
    )
    assert len(polls) == 1 and len(posts) <= 8 and not polls & posts


def test_polling_stops_while_the_queue_is_full_and_nothing_is_dropped(rig):
    tunnel, gate = rig.tunnel, threading.Event()
    tunnel.choose_fault = lambda stage: (
        (lambda exchange: (gate.wait(), exchange.take_post())) if stage == "response" else None
    )
    commands = [tunnel.command(PING) for _ in range(700)]
    tunnel.push(*commands)
    rig.serve()
    tunnel.wait(lambda: len(tunnel.queue) <= 700 - 512, "the queue to fill")
    # Each command that ends makes room for one more, so the tunnel is never drawn on further.
    ahead = []
    take_batch = tunnel.take_batch
    tunnel.take_batch = lambda limit: (
        ahead.append(700 - len(tunnel.queue) - len(tunnel.answers)) or take_batch(limit)
    )
    gate.set()
    assert all(tunnel.answer(each)["resp_code"] == 200 for each in commands)
    assert ahead and max(ahead) < 512


def test_polling_stops_while_the_host_is_full_and_nothing_is_dropped(machine):
    with Rig(machine, names=None) as rig:
        stall, tunnel = Stall(machine, "serving"), rig.tunnel
        # The host holds 16 MiB of each, and refuses them without the cost of parsing.
        large = [tunnel.command({**PING, "padding": "HERE"}) for _ in range(4)]
        texts = [json.dumps(each).encode().replace(b"HERE", b"x" * 2**24) for each in large]
        marker, held, waiting = (
            tunnel.command(PING, response_timeout=each) for each in ("0s", "5m", "5m")
        )
        tunnel.push(*texts, marker, held, waiting)
        rig.configure(poll_limit=2)
        rig.launch(*stall.arguments)
        with stall.at("serving"):
            rig.await_log("its deadline has passed")
            assert list(tunnel.queue) == [waiting] and not tunnel.answers
        codes = [tunnel.answer(each)["resp_code"] for each in (*large, held, waiting)]
        assert codes == [413] * 4 + [200] * 2


def test_large_messages_pass_both_ways(rig):
    client = rig.ready()
    text = '\x01{["' * (1024 * 1024)
    result = client.run("cat", stdin=text, max_output_bytes=262144)
    assert result["stdout"]["total_bytes"] == len(text) and result.out == text[:131072]
    answer = rig.tunnel.ask({**PING, "params": {"padding": "x" * 17 * 1024 * 1024}})
    assert answer["resp_code"] == 413 and "error" in answer["resp_json"]
    rig.ping()


def test_one_bad_command_does_not_lose_its_batch(rig):
    tunnel = rig.tunnel

    def with_text(text):
        command = tunnel.command("HERE")
        return command, json.dumps(command).encode().replace(b'"HERE"', text)

    unreadable = [b'"\\ud800"', b'"\xff"', b"1e999", b"nonsense", b"[" * 5000 + b"]" * 5000]
    refused = [
        with_text(b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":%s}}' % each)
        for each in unreadable
    ]
    refused += [
        with_text(each) for each in (b"null", b'"text"', b"[]", json.dumps([PING]).encode())
    ]
    skipped = [
        tunnel.command(PING, shard_token=each)
        for each in (..., "", "a\r\nX: y", "é", 7, "a" * 9000)
    ]
    skipped += [tunnel.command(PING, request_id=each) for each in (..., "", 7, "r" * 2000)]
    skipped += [tunnel.command(PING, command_type=each) for each in (..., 7)]
    skipped += [
        tunnel.command(PING, command_type="novel\nline", request_id="strange"),
        7,
        None,
        [],
        "]",
    ]
    good = [tunnel.command(PING, headers=each) for each in (7, {"Mcp-Name": 7}, {"Mcp-Name": []})]
    tunnel.batch_size = 100
    tunnel.push(good[0], *skipped, *(text for _, text in refused), *good[1:])
    rig.serve()
    assert [tunnel.answer(each)["resp_code"] for each in good] == [200] * 3
    assert {tunnel.answer(each)["resp_json"]["error"]["code"] for each, _ in refused} <= {
        -32700,
        -32600,
    }
    assert len(tunnel.seen("response")) == len(good) + len(refused)
    assert rig.server.log.count("skipped command") == len(skipped)
    assert any(
        '"strange"' in line and "novel" in line and "unknown" in line
        for line in rig.server.log.splitlines()
    )


def test_a_batch_may_be_spelled_and_framed_in_any_way(rig):
    rig.serve()
    tunnel = rig.tunnel
    commands = [tunnel.command({**PING, "id": '\\"]}\\'}) for _ in range(4)]
    texts = [
        json.dumps({"a": {"commands": []}, "commands": [each], "z": 1}, indent="\t").encode()
        for each in commands
    ]
    chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in texts[0]) + b"0\r\n\r\n"
    tunnel.inject(
        "poll",
        faults.raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks),
        faults.raw(b"HTTP/1.0 200 OK\r\n\r\n" + texts[1]),
        faults.raw(b"HTTP/1.1 103 Early Hints\r\n\r\n", then=faults.body(texts[2])),
        faults.body(
            b"\r\n" + texts[3].replace(b"\n", b"\r\n").replace(b"command", b"\\u0063ommand")
        ),
    )
    assert all(tunnel.answer(each)["resp_json"]["id"] == '\\"]}\\' for each in commands)


def test_a_command_that_is_delivered_twice_runs_once(rig):
    client = rig.ready()
    command = rig.tunnel.command(client.shell_call("echo ran >>log"))
    rig.tunnel.push(command, command)
    rig.tunnel.answer(command)
    rig.tunnel.push(command)
    rig.await_log("it was delivered before", 2)
    assert (rig.machine.root / "log").read_text() == "ran\n"


def test_a_gateway_prefix_an_odd_id_and_plain_loopback(machine):
    with Rig(machine, names=None, prefix="/gate/way", id="a/b c?é%\r\nd") as rig:
        rig.serve(base_url=f"http://localhost:{rig.tunnel.port}/gate/way/", organization_id="org-1")
        rig.ping()
        assert rig.tunnel.calls[0].headers["Host"] == f"localhost:{rig.tunnel.port}"
        assert {call.headers["OpenAI-Organization"] for call in rig.tunnel.calls} == {"org-1"}


def test_progress_comes_first_and_is_never_repeated_when_in_doubt(rig):
    """The runs go side by side, since each must last for two notifications."""
    client, tunnel = rig.ready(), rig.tunnel
    first_post = {
        "taken": None,
        "throttled": faults.status(429),
        "throttled for long": faults.status(429, Retry_After=200),
        "reset": faults.once_taken(faults.reset),
        "failed": faults.status(503),
    }
    script = "until [ -e gate ]; do sleep 0.1; done"
    runs = {
        name: tunnel.command(client.shell_call(script, {"progressToken": name}), request_id=name)
        for name in first_post
    }

    def route(exchange):
        fault = first_post.pop(json.loads(exchange.call.body)["request_id"], None)
        fault(exchange) if fault else exchange.take_post()

    tunnel.choose_fault = lambda stage: route if stage == "response" else None
    tunnel.push(*runs.values())
    heard = tunnel.notifications
    tunnel.wait(
        lambda: not first_post and min(len(heard["taken"]), len(heard["throttled"])) >= 2,
        "progress",
    )
    (rig.machine.root / "gate").touch()
    assert all("result" in tunnel.answer(each)["resp_json"] for each in runs.values())
    for name in "taken", "throttled":
        values = [each["params"]["progress"] for each in heard[name]]
        assert values == sorted(set(values)) and heard[name][0]["params"]["progressToken"] == name
    assert rig.posts(runs["throttled"])[0].body == rig.posts(runs["throttled"])[1].body
    for name in "throttled for long", "reset", "failed":
        types = [json.loads(call.body)["resp_type"] for call in rig.posts(runs[name])]
        assert types == ["jsonrpc_notify", "jsonrpc_response"]


@pytest.mark.parametrize("channel", [5, ["x"], "main\0x"])
def test_a_command_whose_channel_is_no_string_is_not_run(rig, channel):
    client = rig.ready()
    rig.tunnel.send(client.shell_call("touch ran"), channel=channel)
    assert client.run("ls").out == ""
    assert "its channel is not a valid string" in rig.server.log


@pytest.mark.parametrize("channel", ["harpoon", "Main", "main "])
def test_a_command_for_another_channel_gets_400_and_is_not_run(rig, channel):
    client, tunnel = rig.ready(), rig.tunnel
    client.initialize()
    refusal = tunnel.ask(client.shell_call("touch ran"), channel=channel)
    assert (refusal["resp_code"], refusal["channel"]) == (400, channel)
    assert refusal["resp_json"]["id"] == "direct"
    assert "channel main" in refusal["resp_json"]["error"]["message"]
    notice = tunnel.ask({"jsonrpc": "2.0", "method": "notifications/initialized"}, channel=channel)
    assert (notice["resp_code"], notice["resp_type"]) == (400, "notify_ack")
    headers = {"Mcp-Session-Id": [client.session]}
    ending = tunnel.ask(command_type="session_termination", headers=headers, channel=channel)
    assert (ending["resp_code"], ending["resp_type"]) == (400, "session_termination_response")
    assert client.run("ls").out == ""
