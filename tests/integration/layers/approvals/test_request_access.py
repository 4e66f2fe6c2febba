"""The model asks ahead for a host, a path or a port."""

import json
import socket
import urllib.request

from support.events import await_event
from support.host_tools import await_question, questions, succeeds
from support.origins import REMOTE, Origin, allow, deny, reserve_port
from support.project import locked, report
from support.sandbox import CANARY, put, rule


def request(server, **arguments):
    return server.call("request_access", **{"reason": "to test", "wait_ms": 0, **arguments})


def opened(machine):
    return {(each["kind"], each["value"], each["until_server_ends"]) for each in report(machine, "status")["open"]}


def answered(machine, server, *answer, **arguments):
    call = server.begin_call("request_access", reason="to test", **arguments)
    succeeds(machine, *answer, await_question(machine)["id"])
    return server.result(call)


def test_a_host_is_pending_and_then_granted(machine, tmp_path):
    with Origin(tmp_path / "remote", REMOTE) as remote:
        server = locked(machine)
        pending = request(server, host=remote.target)
        assert (pending["status"], pending.is_error) == ("pending", False)
        assert request(server, host=remote.target)["id"] == pending["id"] == await_question(machine)["id"]
        assert server.run("curl", remote.url)["network_denied"] == [remote.target]
        succeeds(machine, "approve", pending["id"])
        assert server.run("curl", "-s", f"{remote.url}/hello").out == "hello"
        assert request(server, host=remote.target)["status"] == "granted"


def test_a_path_is_granted_for_reading_or_writing_and_saved_with_always(machine):
    data = put(machine.home / "data/file").parent
    server = locked(machine)
    assert answered(machine, server, "approve", read_path="~/data")["status"] == "granted"
    assert server.sh(f"cat {data}/file; touch {data}/new").out == CANARY and not (data / "new").exists()
    assert answered(machine, server, "approve", "--always", write_path=str(data))["status"] == "granted"
    assert server.run("touch", f"{data}/new")["exit_code"] == 0 and (data / "new").exists()
    saved = json.loads((machine.config / "sandbox.json").read_text())["workspaces"]
    assert saved == {str(machine.root): {"rules": [rule("fs_write", "allow", data)]}}
    assert opened(machine) == {("read", str(data), True), ("write", str(data), False)}


def test_nobody_is_asked_for_a_port_that_another_program_holds(machine):
    with socket.create_server(("127.0.0.1", 0)) as held:
        result = locked(machine).call("request_access", port=held.getsockname()[1], reason="To show a page", wait_ms=0)
    assert result["status"] == "denied" and "serve on another port" in result.text, result.text


def test_a_port_is_published_at_once(machine):
    put(machine.root / "page")
    server = locked(machine)
    with reserve_port() as first, reserve_port() as second:
        ports = [each.getsockname()[1] for each in (first, second)]
        for port in ports:
            job = server.start("python3", "-m", "http.server", "--bind", "127.0.0.1", str(port))
            server.poll(job, wait_ms=20000)

        def page(port):
            try:
                return urllib.request.urlopen(f"http://127.0.0.1:{port}/page").read().decode()
            except OSError:
                return None

        assert page(ports[0]) is None
        assert answered(machine, server, "approve", port=ports[0])["status"] == "granted"
        assert page(ports[0]) == CANARY
        succeeds(machine, "allow", "--port", str(ports[1]))
        assert page(ports[1]) == CANARY
        assert opened(machine) == {("port", str(ports[0]), True), ("port", str(ports[1]), False)}
        succeeds(machine, "allow", "--port", str(ports[1]), "--remove")
        assert page(ports[1]) is None
        succeeds(machine, "allow", "--port", str(ports[0]))
        succeeds(machine, "allow", "--port", str(ports[0]), "--remove")
        assert page(ports[0]) is None


def test_a_no_is_remembered_also_for_connections_and_wider_requests(machine):
    machine.configure("sandbox", enabled=True, unlistedHosts="ask")
    server = locked(machine)
    for denied in answered(machine, server, "deny", host="a.localhost"), request(server, host="*.localhost"):
        assert denied["status"] == "denied" and "sonbal allow " in denied.text
    assert "said no" in server.run("curl", "--noproxy", "", "http://a.localhost").text
    assert questions(machine) == []


def test_the_reason_is_shown_as_the_models_words_on_one_line(machine):
    request(locked(machine), host="a.localhost", reason="fine\n  Project  /safe\x1b[2K")
    await_question(machine)
    assert r"the agent says: fine\x0a  Project  /safe\x1b[2K" in succeeds(machine, "approvals")


def test_what_no_rule_may_open_is_denied_without_a_question(machine):
    machine.configure("sandbox", enabled=True, rules=[deny("a.localhost"), allow("b.localhost")])
    (machine.root / "link").symlink_to(put(machine.home / "diary"))
    server = locked(machine)
    for arguments in [
        {"host": "a.localhost"},
        {"read_path": "~/.ssh"},
        {"read_path": "~"},
        {"read_path": str(machine.state)},
        {"read_path": "link"},
        {"read_path": ".env"},
        {"write_path": ".git/hooks"},
        {"write_path": "/etc"},
    ]:
        assert request(server, **arguments)["status"] == "denied", arguments
    for arguments in {"host": "b.localhost"}, {"read_path": "/usr/share"}, {"write_path": "src"}:
        assert request(server, **arguments)["status"] == "granted", arguments
    assert questions(machine) == []
    await_event(machine, "refusal", tool="request_access")


def test_bad_arguments_and_a_stale_token_ask_nobody(machine):
    server = locked(machine)
    for arguments in {}, {"host": "a", "port": 1}, {"host": "http://a/"}, {"read_path": "/srv/*"}, {"port": 70000}:
        request(server, **arguments).assert_error("invalid_arguments")
    request(server, host="a.localhost", workspace_token="old").assert_error("stale_workspace_token")
    assert questions(machine) == []
    assert request(server, host="a.localhost", read_path="", write_path="", port=0)["status"] == "pending"


def test_requests_cannot_flood_the_user(machine):
    server = locked(machine)
    calls = [server.begin_call("request_access", reason="x", wait_ms=0, port=port) for port in range(1, 41)]
    assert sorted(server.result(call)["status"] for call in calls) == ["denied"] * 24 + ["pending"] * 16


def test_the_tool_is_small_and_only_under_run(machine):
    listed = lambda server: {each["name"]: each for each in server.request("tools/list")["result"]["tools"]}
    assert len(json.dumps(listed(locked(machine))["request_access"], separators=(",", ":"))) < 1200
    assert "request_access" not in listed(machine.serve())
