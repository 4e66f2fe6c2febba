"""MCP in both eras: the handshakes, errors, batches, cancellation and progress."""

import pytest

from support import schemas
from support.mcp import LEGACY, META, MODERN
from support.processes import gate, wait_for_file, wait_until

pytestmark = pytest.mark.usefixtures("capped")

VERSION = "io.modelcontextprotocol/protocolVersion"
BATCHING = "2025-03-26"
each_era = pytest.mark.parametrize("revision", [LEGACY[-1], MODERN])


def message(method, params=None, **members):
    return {"jsonrpc": "2.0", "method": method, **({"params": params} if params else {}), **members}


def exchange(server, sent):
    server.send(sent)
    return server.receive()


def greeted(machine, revision):
    server = machine.ready(revision=revision)
    if revision != MODERN:
        server.initialize()
    return server


@pytest.mark.parametrize("revision", [*LEGACY, MODERN])
def test_every_tool_answers_in_every_revision(machine, revision):
    """The client checks each reply against the revision's schema."""
    server = greeted(machine, revision)
    job = server.start("sh", "-c", "echo text | tee file; sleep 100")
    assert server.poll(job, wait_ms=50000).out == "text\n"
    assert server.cancel(job)["status"] == "cancelling"
    assert server.run("echo", "hi").out == "hi\n"
    assert server.read("file")["status"] == server.call("ping")["status"] == "ok"
    server.read("missing").assert_error("not_found")


@pytest.mark.parametrize("asked", [*LEGACY, "1999-01-01", MODERN])
def test_initialize_echoes_a_legacy_revision_or_offers_the_newest(machine, asked):
    params = {"protocolVersion": asked, "capabilities": {}, "clientInfo": {"name": "t"}}
    result = machine.serve().request("initialize", params)["result"]
    assert result["protocolVersion"] == (asked if asked in LEGACY else LEGACY[-1])
    assert result["serverInfo"]["name"] == "sonbal" and "tools" in result["capabilities"]


def test_requests_before_initialize_and_a_second_initialize_are_served(server):
    assert server.request("ping")["result"] == {}
    assert server.initialize() == server.initialize()
    assert server.run("true")["exit_code"] == 0


def test_discovery_and_the_marks_of_a_modern_result(machine):
    server = machine.serve(revision=MODERN)
    discovered = server.request("server/discover")["result"]
    assert MODERN in discovered["supportedVersions"] and "tools" in discovered["capabilities"]
    listed = server.request("tools/list")["result"]
    for result in discovered, listed:
        assert result["ttlMs"] >= 0 and result["cacheScope"] in ("public", "private")
    for result in discovered, listed, server.request("tools/call", {"name": "ping"})["result"]:
        assert result["resultType"] == "complete"
        assert result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "sonbal"


def test_both_eras_share_one_stream_and_one_token(machine):
    server = greeted(machine, LEGACY[0])
    server.revision = MODERN
    assert server.run("true")["exit_code"] == 0
    server.revision = LEGACY[0]
    assert "resultType" not in server.request("tools/list")["result"]


def test_a_modern_request_needs_its_meta_and_a_supported_version(server):
    for sent in message("server/discover"), message("tools/list", {"_meta": {VERSION: MODERN}}):
        assert exchange(server, {**sent, "id": 1})["error"]["code"] == -32602
    future = message("tools/list", {"_meta": {**META, VERSION: "2099-01-01"}}, id=1)
    error = exchange(server, future)["error"]
    assert (error["code"], error["data"]["requested"]) == (-32022, "2099-01-01")
    assert MODERN in error["data"]["supported"]


@each_era
def test_unknown_methods_tools_and_cursors_are_errors(machine, revision):
    server = greeted(machine, revision)
    removed = ["initialize", "ping", "logging/setLevel"] if revision == MODERN else []
    for method in "resources/list", "subscriptions/listen", *removed:
        assert server.request(method)["error"]["code"] == -32601
    for params in {}, {"name": 1}, {"name": "ping\0"}, {"name": "ping", "arguments": []}:
        assert server.request("tools/call", params)["error"]["code"] == -32602
    assert "shell" in server.request("tools/call", {"name": "shell"})["error"]["message"]
    assert server.request("tools/list", {"cursor": "page-2"})["error"]["code"] == -32602


def test_ids_are_echoed_exactly(server):
    for number in 0, -1, 2**53 + 1, "", "7", 'é"\\\n\0🙂', "x" * 200:
        assert exchange(server, message("ping", id=number)) == dict(
            jsonrpc="2.0", id=number, result={}
        )


def test_a_bad_envelope_is_an_invalid_request(server):
    unversioned = [{"id": 4, "method": "ping"}, message("ping", id=4, jsonrpc="1.0")]
    for sent in *unversioned, message(1, id=4), message("ping\0", id=4):
        reply = exchange(server, sent)
        assert (reply["id"], reply["error"]["code"]) == (4, -32600)
    for sent in 1, "text", None, {}, *(message("ping", id=bad) for bad in [None, 1.5, [], True]):
        reply = exchange(server, sent)
        assert (reply.get("id"), reply["error"]["code"]) == (None, -32600)


@pytest.mark.parametrize("revision", LEGACY)
def test_an_unreadable_id_is_null_until_the_revision_that_omits_it(machine, revision):
    server = greeted(machine, revision)
    server.write(b"{\n")
    assert server.receive().get("id", "omitted") == ("omitted" if revision == LEGACY[-1] else None)


def test_notifications_and_responses_get_no_answer_and_run_nothing(machine, server):
    arguments = {"workspace_token": server.token, "argv": ["touch", "ran"]}
    server.notify("tools/call", {"name": "run_process", "arguments": arguments})
    server.notify("no/such/notification")
    for params in {}, {"requestId": 999}, {"requestId": []}, {"requestId": 1}:
        server.notify("notifications/cancelled", params)
    server.send({"jsonrpc": "2.0", "id": 900, "result": {}})
    server.send({"jsonrpc": "2.0", "id": 901, "error": {"code": 1, "message": "no"}})
    assert server.run("ls").out == ""
    assert exchange(server, message("ping", id="last"))["id"] == "last"


def run_message(server, number, script):
    arguments = {"workspace_token": server.token, "argv": ["sh", "-c", script]}
    return message("tools/call", {"name": "run_process", "arguments": arguments}, id=number)


def test_a_batch_runs_side_by_side_and_is_answered_as_one(machine):
    server = greeted(machine, BATCHING)
    batch = [run_message(server, "a", gate("go")), run_message(server, "b", "touch go")]
    replies = exchange(server, [*batch, message("notifications/initialized"), message("ping", id=0)])
    schemas.check_mcp(BATCHING, "JSONRPCBatchResponse", replies)
    results = {reply["id"]: reply["result"] for reply in replies}
    assert len(replies) == 3 and results[0] == {}
    assert [results[name]["structuredContent"]["exit_code"] for name in "ab"] == [0, 0]


def test_the_edges_of_batches(machine):
    server = greeted(machine, BATCHING)
    pings = [message("ping", id=number) for number in range(101)]
    server.send([message("notifications/initialized")])
    assert len(exchange(server, pings[:100])) == 100
    for refused in [], pings:
        assert exchange(server, refused)["error"]["code"] == -32600
    mixed = exchange(server, [1, [pings[0]], message("initialize", id="i"), pings[0]])
    assert sorted(reply.get("error", {}).get("code", 0) for reply in mixed) == [-32600] * 3 + [0]


def test_a_cancelled_member_is_left_out_of_its_batch(machine):
    server = greeted(machine, BATCHING)
    server.send([run_message(server, "slow", "sleep 100"), message("ping", id="quick")])
    server.notify("notifications/cancelled", {"requestId": "slow"})
    assert [reply["id"] for reply in server.receive()] == ["quick"]


@pytest.mark.parametrize("revision", [name for name in LEGACY if name != BATCHING])
def test_other_revisions_refuse_batches(machine, revision):
    assert exchange(greeted(machine, revision), [message("ping", id=1)])["error"]["code"] == -32600


@each_era
def test_a_cancelled_request_gets_no_reply_and_only_its_own_run_ends(machine, revision):
    server = greeted(machine, revision)
    kept = server.begin_run("sh", "-c", gate("go"))
    dropped = server.begin_run("sh", "-c", "touch started; sleep 100")
    wait_for_file(machine.root / "started")
    for number in str(kept), dropped, dropped:
        server.notify("notifications/cancelled", {"requestId": number})
    wait_until(lambda: server.slots_used() == 1, "the run to end")
    (machine.root / "go").touch()
    assert server.result(kept)["status"] == "exited" and not server.answered(dropped)


def test_a_cancel_right_behind_its_request_leaves_nothing(server):
    runs = []
    for _ in range(10):
        runs.append(server.begin_run("sleep", "100"))
        server.notify("notifications/cancelled", {"requestId": runs[-1]})
    wait_until(lambda: server.slots_used() == 0, "the runs to end")
    assert not any(map(server.answered, runs))


def test_a_silent_run_reports_progress_only_if_asked_and_only_while_it_runs(machine):
    # Both eras at once, because the second report takes 3 s.
    servers = [greeted(machine, revision) for revision in (LEGACY[-1], MODERN)]
    for server, runs in [(server, begin_silent_runs(server)) for server in servers]:
        check_progress(machine, server, runs)


def begin_silent_runs(server):
    assert server.run("true", meta={"progressToken": "finished"})["exit_code"] == 0
    server.notifications.clear()
    return [
        server.begin_run("sh", "-c", gate(server.revision), meta=meta)
        for meta in [None, {"progressToken": 0}, {"progressToken": "two"}]
    ]


def check_progress(machine, server, runs):
    while len(server.notifications) < 4:
        server.pump()
    (machine.root / server.revision).touch()
    assert [server.result(run)["exit_code"] for run in runs] == [0, 0, 0]
    assert {each["method"] for each in server.notifications} == {"notifications/progress"}
    reports = [each["params"] for each in server.notifications]
    assert {report["progressToken"] for report in reports} == {0, "two"}
    for token in 0, "two":
        values = [report["progress"] for report in reports if report["progressToken"] == token]
        assert len(values) >= 2 and values == sorted(set(values))


def test_runs_with_large_inputs_do_not_keep_a_cancel_from_being_read(machine, server):
    script = "cat > /dev/null; : > $0; exec sleep 100"
    runs = [
        server.begin_run("sh", "-c", script, f"fed-{number}", stdin="x" * (8 << 20))
        for number in range(8)
    ]
    wait_until(lambda: len(list(machine.root.glob("fed-*"))) == 8, "each run to take its input")
    assert server.slots_used() == 8
    for run in runs:
        server.notify("notifications/cancelled", {"requestId": run})
    wait_until(lambda: server.slots_used() == 0, "the runs to end")
    assert not any(map(server.answered, runs))
