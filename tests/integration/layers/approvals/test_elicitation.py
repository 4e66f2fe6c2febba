"""With approvals.via_client, questions also reach the client's user."""

import json

import pytest
from support import clients
from support.events import await_event
from support.host_tools import await_question, grant, questions, succeeds
from support.machine import SONBAL
from support.mcp import LEGACY, MODERN, Result
from support.openai import Rig, TunnelClient
from support.origins import REMOTE, Origin
from support.processes import wait_until
from support.project import write_rules
from support.web import HttpClient, endpoint_of

FORMS = {"elicitation": {}}
META = {"io.modelcontextprotocol/clientCapabilities": FORMS}


def accept(answer):
    return {"action": "accept", "content": {"answer": answer}}


@pytest.fixture
def remote(tmp_path, machine):
    write_rules(machine)
    machine.configure("sonbal", approvals={"via_client": True})
    machine.configure("sandbox", enabled=True, unlistedHosts="ask")
    with Origin(tmp_path / "remote", REMOTE) as origin:
        yield origin


def fetching(origin):
    """A command that counts its runs."""
    return {"argv": ["sh", "-c", f"echo ran >> runs; curl -sS {origin.url}/hello"]}


def greet(client, capabilities=FORMS, name="t"):
    params = {"protocolVersion": client.revision, "capabilities": capabilities, "clientInfo": {"name": name, "version": "1"}}
    client.request("initialize", params)
    return client


def asked_in_session(client, origin):
    """Starts a call in a revision with sessions. Returns it and the server's request."""
    call = client.begin_call("run_process", **fetching(origin))
    request = client.receive()
    assert request["method"] == "elicitation/create"
    return call, request


def stateless(client, arguments, tool="run_process", **more):
    """The reply to one request of the stateless revision."""
    client.begin("tools/call", {"name": tool, "arguments": arguments, "_meta": META, **more})
    return client.receive()


def answering(asked, answer):
    [key] = asked["inputRequests"]
    return {"requestState": asked["requestState"], "inputResponses": {key: answer}}


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("library", clients.LIBRARIES)
def test_an_official_client_answers_each_kind_of_question(machine, remote, library, transport):
    grant(machine, "deploy", "echo deployed", "--ask")
    where = {"command": [SONBAL, "run"]}
    if transport == "http":
        machine.configure("http", port=0)
        web = endpoint_of(machine, machine.serve("run", "--http"))
        where = {"url": web.url, "token": web.token}
    calls = [
        ["run_process", fetching(remote)],
        ["run_process", {"argv": ["deploy", "now"]}],
        ["request_access", {"host": "a.localhost", "reason": "for the docs"}],
        ["request_access", {"port": 1, "reason": "to show"}],
    ]
    answers = [accept("yes"), accept("yes"), accept("always"), {"action": "decline"}]
    report = clients.script(machine, "questions.mjs", library, calls=calls, answers=answers, **where)
    fetched, deployed, saved, declined = report["results"]
    assert (fetched["stdout"]["data"], deployed["stdout"]["data"]) == ("hello", "deployed\n")
    assert (saved["status"], declined["status"]) == ("granted", "denied")
    assert (machine.root / "runs").read_text() == "ran\n"
    messages = [each["message"] for each in report["asked"]]
    assert all(text in messages[0] for text in [remote.target, "curl -sS", str(machine.root)])
    assert "deploy now" in messages[1] and "the agent says: for the docs" in messages[2]
    await_event(machine, "approval", answer="denied", by="client")
    await_event(machine, "approval", answer="approved", always=True, by="client")
    wait_until(lambda: "a.localhost" in (machine.config / "sandbox.json").read_text(), "the rule")


def test_the_tunnel_carries_the_stateless_form_only(machine, remote):
    with Rig(machine) as rig:
        rig.configure()
        rig.launch("run")
        old = greet(rig.client)
        call = old.begin_call("run_process", **fetching(remote))
        succeeds(machine, "approve", await_question(machine)["id"])
        assert old.result(call).out == "hello" and old.notifications == []

        new = TunnelClient(rig.tunnel, MODERN)
        arguments = {"host": "a.localhost", "reason": "x"}
        asked = stateless(new, arguments, "request_access")["result"]
        result = stateless(new, arguments, "request_access", **answering(asked, accept("yes")))["result"]
        assert Result(result)["status"] == "granted"


@pytest.mark.parametrize(
    "via_client, revision, capabilities",
    [
        (False, LEGACY[-1], FORMS),
        (False, MODERN, FORMS),
        (True, LEGACY[-1], {}),
        (True, LEGACY[-1], {"elicitation": {"url": {}}}),
        (True, "2025-03-26", FORMS),
        (True, MODERN, {}),
    ],
)
def test_a_client_is_asked_only_if_the_user_trusts_it_and_it_has_forms(machine, remote, via_client, revision, capabilities):
    machine.configure("sonbal", **({"approvals": {"via_client": True}} if via_client else {}))
    server = machine.serve("run", revision=revision)
    meta = {"io.modelcontextprotocol/clientCapabilities": capabilities} if revision == MODERN else None
    if revision != MODERN:
        greet(server, capabilities)
    call = server.begin_call("run_process", meta, **fetching(remote))
    succeeds(machine, "approve", await_question(machine)["id"])
    assert server.result(call).out == "hello" and server.notifications == []


def test_the_first_answer_wins_and_a_late_one_is_logged(machine, remote):
    server = greet(machine.serve("run"))
    call, request = asked_in_session(server, remote)
    question = await_question(machine)
    succeeds(machine, "deny", question["id"])
    assert server.result(call)["network_denied"] == [remote.target]
    assert [each["params"]["requestId"] for each in server.notifications] == [request["id"]]
    server.send({"jsonrpc": "2.0", "id": request["id"], "result": accept("always")})
    await_event(machine, "late_answer", id=question["id"], answer="always", by="client")
    await_event(machine, "approval", id=question["id"], answer="denied", by="terminal")
    assert server.call("run_process", **fetching(remote))["network_denied"] and remote.requests == []


@pytest.mark.parametrize(
    "reply",
    [{"result": {"action": "cancel"}}, {"result": {"action": "accept"}}, {"result": accept("maybe")}, {"error": {"code": 1, "message": "x"}}],
)
def test_a_dismissed_or_invalid_reply_leaves_the_question_to_the_terminal(machine, remote, reply):
    server = greet(machine.serve("run"))
    call, request = asked_in_session(server, remote)
    for each in reply, {"result": accept("yes")}:
        server.send({"jsonrpc": "2.0", "id": request["id"], **each})
    server.request("ping")
    succeeds(machine, "deny", await_question(machine)["id"])
    assert server.result(call)["network_denied"]


def test_an_answer_counts_only_from_the_session_that_was_asked(machine, remote):
    machine.configure("http", port=0)
    web = endpoint_of(machine, machine.serve("run", "--http"))
    asked, other = (greet(HttpClient(web, LEGACY[-1])) for _ in range(2))
    call, request = asked_in_session(asked, remote)
    question = await_question(machine)

    def respond(client, identity, answer):
        body = json.dumps({"jsonrpc": "2.0", "id": identity, "result": accept(answer)}).encode()
        assert web.ask(client.headers({}), body).status == 202

    respond(other, request["id"], "yes")
    for guess in question["id"], 0, 1, "question_":
        respond(asked, guess, "yes")
    respond(asked, request["id"], "no")
    assert asked.result(call)["network_denied"] and remote.requests == []


def test_a_host_tools_question_and_events_belong_to_the_client_whose_command_called(machine, remote):
    grant(machine, "deploy", "echo deployed", "--ask")
    machine.configure("http", port=0)
    web = endpoint_of(machine, machine.serve("run", "--http"))
    first, second = (greet(HttpClient(web, LEGACY[-1]), name=name) for name in ["first", "second"])
    job = first.call("start_process", argv=["sh", "-c", "until [ -e go ]; do sleep 0.02; done; setsid -w deploy"], label="ship")
    later = second.begin_call("run_process", argv=["sh", "-c", "touch go; until [ -e end ]; do sleep 0.02; done"])
    await_question(machine)
    poll = first.begin_call("poll_process", job_id=job["job_id"], wait_for="exit", wait_ms=10000)
    request = first.receive()
    assert request["method"] == "elicitation/create"
    body = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": accept("yes")}).encode()
    assert web.ask(first.headers({}), body).status == 202
    assert first.result(poll).out == "deployed\n"
    (machine.root / "end").touch()
    assert second.result(later)["exit_code"] == 0 and second.notifications == []
    for event in "approval", "host_call":
        await_event(machine, event, connector="http", client="first", job_id=job["job_id"], label="ship")


def test_a_stateless_answer_needs_its_own_state_and_call_and_works_once(machine, remote):
    server = machine.serve("run", revision=MODERN)
    arguments = fetching(remote)
    asked = stateless(server, arguments)["result"]
    assert asked["resultType"] == "input_required"
    yes = answering(asked, accept("yes"))
    assert stateless(server, {"argv": ["true"]}, **yes)["error"]["code"] == -32602
    assert stateless(server, arguments, **{**yes, "requestState": "state_0"})["error"]["code"] == -32602
    ignored = stateless(server, {"argv": ["true"]}, inputResponses=yes["inputResponses"])
    assert Result(ignored["result"])["exit_code"] == 0 and await_question(machine) and remote.requests == []

    again = stateless(server, arguments, requestState=asked["requestState"])["result"]
    assert again["inputRequests"] == asked["inputRequests"]
    assert stateless(server, arguments, **yes)["error"]["code"] == -32602
    yes = answering(again, accept("yes"))
    assert Result(stateless(server, arguments, **yes)["result"]).out == "hello"
    assert stateless(server, arguments, **yes)["error"]["code"] == -32602
    assert (machine.root / "runs").read_text() == "ran\n"


def test_a_stateless_call_keeps_its_result_until_the_client_returns(machine, remote):
    server = machine.serve("run", revision=MODERN)
    asked = stateless(server, fetching(remote))["result"]
    succeeds(machine, "approve", await_question(machine)["id"])
    await_event(machine, "execution")
    result = stateless(server, fetching(remote), **answering(asked, {"action": "decline"}))["result"]
    assert (Result(result).out, result["resultType"]) == ("hello", "complete")
    await_event(machine, "late_answer", answer="denied")


def test_cancelling_the_repeated_call_ends_its_command(machine, remote):
    server = machine.serve("run", revision=MODERN)
    asked = stateless(server, fetching(remote))["result"]
    params = {"name": "run_process", "arguments": fetching(remote), "_meta": META}
    call = server.begin("tools/call", {**params, **answering(asked, {"action": "cancel"})})
    server.notify("notifications/cancelled", {"requestId": call})
    await_event(machine, "execution", status="cancelled")
    assert server.slots_used() == 0 and len(questions(machine)) == 1


def test_calls_whose_client_never_returns_are_bounded(machine, remote):
    server = machine.serve("run", revision=MODERN)
    calls = [{"port": port, "reason": "x", "wait_ms": 0} for port in range(1, 35)]
    asked = []
    for arguments in calls:
        asked.append(stateless(server, arguments, "request_access")["result"])
        [path] = wait_until(lambda: list(machine.state.glob("servers/*/approvals/*.json")), "a question")
        path.rename(path.with_suffix(".denied.terminal"))
    resume = lambda index: stateless(server, calls[index], "request_access", **answering(asked[index], accept("no")))
    assert "error" in resume(0) and "result" in resume(-1)


@pytest.mark.parametrize("revision", [LEGACY[-1], MODERN])
def test_a_poll_carries_its_jobs_question(machine, remote, revision):
    server = machine.serve("run", revision=revision)
    if revision != MODERN:
        greet(server)
    job = server.call("start_process", **fetching(remote))
    await_question(machine)
    arguments = {"job_id": job["job_id"]}
    if revision == MODERN:
        asked = stateless(server, arguments, "poll_process")["result"]
        stateless(server, arguments, "poll_process", **answering(asked, accept("yes")))
    else:
        server.begin_call("poll_process", **arguments)
        server.send({"jsonrpc": "2.0", "id": server.receive()["id"], "result": accept("yes")})
    assert server.finish(job).out == "hello"
