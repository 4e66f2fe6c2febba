"""`sonbal wrap` in front of other MCP servers."""

import json
import signal
import uuid
from pathlib import Path

import pytest
from support import clients
from support.machine import SONBAL
from support.origins import REMOTE, Origin, allow
from support.processes import wait_until, with_marker
from support.sandbox import put, replace_folder_of_next_life, rule

ON = {"enabled": True, "mcpSandboxing": True}
OFF = {"enabled": True, "mcpSandboxing": False}
# Answers each request with all that it has been sent so far, and what `sh` in its params printed.
RECORDER = """
import json, os, subprocess, sys
seen = []
for line in sys.stdin:
    seen.append(message := json.loads(line))
    params = message.get("params", {})
    if "say" in params:
        print(end=params["say"], flush=True)
    elif "id" in message and "method" in message:
        output = subprocess.getoutput(params["sh"]) if "sh" in params else None
        outcome = "error" if os.path.exists("reject") else "result"
        reply = {"id": message["id"], outcome: {"seen": seen, "output": output}}
        print(json.dumps(reply), flush=True)
"""


def readable(*paths):
    return rule("fs_read", "allow", *paths)


def recorder(machine, *flags, **options):
    return machine.serve("wrap", *flags, "--", "python3", "-c", RECORDER, **options)


def ask(front, method, number=1, **params):
    front.send({"id": number, "method": method, "params": params})
    reply = front.receive()
    assert reply["id"] == number
    return reply["result"]


def shell(front, script):
    return ask(front, "run", sh=script)["output"]


def say(front, request, message):
    """Has the server send `message` and leave `request` open. Returns it as it arrives."""
    front.send({"id": request, "method": "say", "params": {"say": json.dumps(message) + "\n"}})
    return front.receive()


def restart(machine, front, **settings):
    before = front.log.count("restarting")
    machine.configure("sandbox", **settings)
    wait_until(lambda: front.log.count("restarting") > before, "a restart")


@pytest.mark.skipif(not clients.NODE, reason="needs Node.js")
@pytest.mark.parametrize("library", clients.LIBRARIES)
def test_the_typescript_client_stays_connected_across_restarts(machine, library):
    canary = machine.home / "canary"
    canary.touch()
    rules = [readable(clients.CLIENTS, clients.CLIENTS / "node_modules", Path(clients.NODE).resolve().parents[1])]
    machine.configure("sandbox", **OFF, rules=rules)
    server = [Path(clients.NODE).resolve(), clients.CLIENTS / "wrapped-server.mjs", canary, library]
    report = clients.script(
        machine,
        "wrap-restart.mjs",
        library,
        command=[SONBAL, "wrap", "--", *server],
        file=str(machine.config / "sandbox.json"),
        changes=[{**ON, "rules": rules}, {**OFF, "rules": rules}],
    )
    assert report["errors"] == [-32603, -32603]
    assert len({look.pop("instance") for look in report["looks"]}) == 3
    greeted = {"initialized": True, "name": "the client"} if library == "sdk" else {}
    assert report["looks"] == [{**greeted, "sees": sees} for sees in (True, False, True)]
    wait_until(lambda: not with_marker(str(canary)), "the servers to be gone")


def test_a_restart_repeats_the_setup_and_nothing_else(each_user):
    each_user.configure("sandbox", **OFF)
    front = recorder(each_user)
    ask(front, "initialize", protocolVersion="2025-11-25")
    front.send({"method": "notifications/initialized"})
    ask(front, "logging/setLevel", level="info")
    ask(front, "logging/setLevel", level="debug")
    for method, uri in ("subscribe", "a"), ("subscribe", "b"), ("unsubscribe", "a"):
        ask(front, f"resources/{method}", uri=uri)
    restart(each_user, front, **ON)
    assert [(each["method"], each.get("params")) for each in ask(front, "next")["seen"]] == [
        ("initialize", {"protocolVersion": "2025-11-25"}),
        ("notifications/initialized", None),
        ("logging/setLevel", {"level": "debug"}),
        ("resources/subscribe", {"uri": "b"}),
        ("next", {}),
    ]


def test_a_client_with_no_handshake_gets_none_and_no_half_line(machine):
    machine.configure("sandbox", **OFF)
    front = recorder(machine)
    front.send({"id": "open", "method": "say", "params": {"say": '{}\n{"half":'}})
    assert front.receive() == {}
    restart(machine, front, **ON)
    failure = front.receive()
    assert (failure["id"], failure["error"]["code"]) == ("open", -32603)
    assert [each["method"] for each in ask(front, "next")["seen"]] == ["next"]


def test_an_initialize_that_is_under_way_is_answered_by_the_new_server(machine):
    machine.configure("sandbox", **OFF)
    script = 'test -e ~/outside && read line && echo "{}" && exec sleep 600; exec python3 -c "$0"'
    (machine.home / "outside").touch()
    front = machine.serve("wrap", "sh", "-c", script, RECORDER)
    front.send({"id": 7, "method": "initialize"})
    assert front.receive() == {}
    restart(machine, front, **ON)
    assert front.receive()["id"] == 7


def test_a_late_answer_to_the_old_server_does_not_reach_the_new(machine):
    machine.configure("sandbox", **OFF)
    question = {"id": 0, "method": "elicitation/create"}
    front = recorder(machine)
    ask(front, "initialize")
    assert say(front, 2, question) == question
    front.send({"method": "notifications/cancelled", "params": {"requestId": 2}})
    ask(front, "sync")
    restart(machine, front, **ON)
    withdrawn = front.receive()
    assert (withdrawn["method"], withdrawn["params"]["requestId"]) == ("notifications/cancelled", 0)

    again = say(front, 3, question)
    front.send({"id": 0, "result": "yes, to the old question"})
    front.send({"id": again["id"], "result": "no"})
    answers = [each for each in ask(front, "next")["seen"] if "result" in each]
    assert answers == [{"id": 0, "result": "no"}]


def test_batches_are_followed_and_changed_lists_announced(machine):
    machine.configure("sandbox", **OFF)
    greeting = {"result": {"capabilities": {"tools": {"listChanged": True}, "prompts": {}}}}
    script = f"""import json, sys
print(json.dumps({{**{greeting}, "id": json.loads(input())["id"]}}), flush=True)
for line in sys.stdin: print(line, end="", flush=True)"""
    front = machine.serve("wrap", "python3", "-c", script)
    ask(front, "initialize")
    front.send(batch := [{"id": 5, "method": "echoed"}, {"method": "note"}])
    assert front.receive() == batch
    restart(machine, front, **ON)
    assert front.receive()["id"] == front.receive()["params"]["requestId"] == 5
    assert front.receive()["method"] == "notifications/tools/list_changed"
    front.send([{"id": 5, "result": "late"}, {"method": "note"}, {"id": 6, "method": "echoed"}])
    assert front.receive() == [{"method": "note"}, {"id": "sonbal-1-6", "method": "echoed"}]


def test_a_rejected_handshake_ends_wrap(machine):
    machine.configure("sandbox", **OFF)
    front = recorder(machine)
    ask(front, "initialize")
    (machine.root / "reject").touch()
    restart(machine, front, **ON)
    assert front.wait() == 1 and "did not accept" in front.log


def test_network_rules_apply_at_once_and_path_rules_by_a_restart(machine, tmp_path):
    (machine.home / "note").write_text("noted")
    machine.configure("sandbox", **ON)
    front = recorder(machine)
    with Origin(tmp_path, REMOTE) as origin:
        fetch = f"curl -fs {origin.url}/hello"
        assert shell(front, fetch) == shell(front, fetch) == ""
        assert front.log.count(f"refused {origin.target}") == 1
        machine.configure("sandbox", **ON, rules=[allow(origin.target)])
        wait_until(lambda: shell(front, fetch) == "hello", "the rule to apply")
    assert "No such file" in shell(front, f"cat {machine.home}/note")
    assert "restarting" not in front.log
    restart(machine, front, **ON, rules=[readable(machine.home / "note")])
    assert shell(front, f"cat {machine.home}/note") == "noted"


def test_saving_a_read_only_file_restarts_the_server(machine):
    secret = put(machine.root / "frozen")
    machine.configure("sandbox", **ON, rules=[rule("fs_write", "deny", "frozen")])
    front = recorder(machine)
    ask(front, "initialize")
    put(machine.root / "draft").rename(secret)
    wait_until(lambda: "restarting" in front.log or front.process.poll(), "a restart")
    assert "Read-only" in shell(front, "touch frozen") and str(secret) in front.log


def test_a_server_that_the_sandbox_keeps_ending_is_given_up_on(machine):
    vault = machine.root / "vault"
    vault.mkdir()
    machine.configure("sandbox", **ON, rules=[rule("fs_write", "deny", "vault")])
    front = machine.serve("wrap", "sh", "-c", "mkdir alive; exec sleep 600")
    for _ in range(11):
        replace_folder_of_next_life(machine, vault)
    assert front.wait() == 143 and str(vault) in front.log
    assert front.log.count("restarting") == 10


def test_a_broken_file_leaves_the_server_inside(machine):
    (machine.home / "canary").touch()
    machine.configure("sandbox", **ON)
    front = recorder(machine)
    ask(front, "initialize")
    (machine.config / "sandbox.json").write_text('{"enabled": tr')
    wait_until(lambda: "sandbox.json" in front.log, "the file to be read")
    assert "No such file" in shell(front, f"ls {machine.home}/canary")
    done = machine.sonbal("wrap", "touch", "ran")
    assert done.returncode == 126 and "sandbox.json" in done.stderr
    assert not (machine.root / "ran").exists()


def test_a_sandboxed_server_gets_only_the_variables_that_are_passed(machine):
    machine.configure("sandbox", **OFF)
    front = recorder(machine, "--pass-env", "KEPT", env={"KEPT": "kept", "OTHER": "other"})
    assert shell(front, "echo $KEPT $OTHER") == "kept other"
    restart(machine, front, **ON)
    assert shell(front, "echo $KEPT $OTHER") == "kept"


@pytest.mark.parametrize("choice, status", [({}, 126), ({"ifUnavailable": "run"}, 0)])
def test_without_a_sandbox_it_says_so_and_follows_if_unavailable(machine, choice, status):
    machine.configure("sandbox", **ON, bubblewrap=str(machine.folder / "missing"), **choice)
    done = machine.sonbal("wrap", "touch", "ran")
    assert done.returncode == status and "bubblewrap" in done.stderr
    ran = (machine.root / "ran").exists()
    assert ran == ("outside the sandbox" in done.stderr) == (status == 0)
    assert ran != ('"mcpSandboxing": false' in done.stderr)


@pytest.mark.parametrize("settings", [None, {"enabled": False}, {"enabled": True}])
def test_the_server_is_confined_unless_the_user_says_otherwise(machine, settings):
    if settings:
        machine.configure("sandbox", **settings)
    put(machine.root / ".sonbal/sandbox.json", '{"enabled": false, "mcpSandboxing": false}')
    server = put(machine.home / "server", "#!/bin/sh\necho outside")
    server.chmod(0o755)
    assert machine.sonbal("wrap", "sh", "-c", f"{server}; echo ran").stdout == "ran\n"
    done = machine.sonbal("wrap", server)
    assert done.returncode == 127 and "sonbal allow --read" in done.stderr
    machine.configure("sandbox", **OFF)
    assert machine.sonbal("wrap", server).stdout == "outside\n"


@pytest.mark.parametrize("settings", [ON, OFF], ids=["on", "off"])
def test_bytes_and_the_exit_status_pass_unchanged(machine, tmp_path, settings):
    machine.configure("sandbox", **settings)
    data = b'{ "id":1e400 }\r\n\xff not JSON\n\n' + b'"%s"\n' % (b"x" * (8 << 20)) + b"no newline"
    command = ["wrap", "sh", "-c", "cat; echo note >&2; exit 3"]
    done = machine.sonbal(*command, input=data, text=False)
    warning = b'sonbal: warning: the server runs outside the sandbox, because "mcpSandboxing" is false in sandbox.json\n'
    log = (b"" if settings["mcpSandboxing"] else warning) + b"note\n"
    assert (done.stdout == data, done.stderr, done.returncode) == (True, log, 3)
    (tmp_path / "in").write_bytes(data)
    with open(tmp_path / "in") as source, open(tmp_path / "out", "w") as sink:
        machine.sonbal(*command, stdin=source, stdout=sink, capture_output=False)
    assert (tmp_path / "out").read_bytes() == data


def test_a_server_that_cannot_start_or_never_ends_a_line_is_reported(machine):
    missing = machine.sonbal("wrap", "no-such-server")
    assert missing.returncode == 127 and "no-such-server" in missing.stderr
    front = machine.serve("wrap", "cat", "/dev/zero")
    assert front.wait() == 1 and "over 64 MiB" in front.log
    assert machine.sonbal("wrap").returncode == 2


def test_it_says_when_the_server_is_outside_and_what_it_lacks_inside(machine):
    script = put(machine.home / "server.sh", "")
    machine.configure("sandbox", **OFF)
    assert '"mcpSandboxing" is false' in machine.sonbal("wrap", "sh", script).stderr
    machine.configure("sandbox", **ON)
    log = machine.sonbal("wrap", "cat", script).stderr
    assert "sonbal allow --read" in log and "mcpSandboxing" not in log
    assert "wrap --cwd DIR" in machine.sonbal("wrap", "--cwd", machine.home, "true").stderr


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL, "EOF"])
def test_nothing_of_the_server_outlives_wrap(machine, ending):
    marker = uuid.uuid4().hex
    machine.configure("sandbox", **ON)
    script = 'setsid sh -c "echo {}; sleep 600; :" "$0" & wait'
    front = machine.serve("wrap", "sh", "-c", script, marker)
    assert front.receive() == {}
    front.process.stdin.close() if ending == "EOF" else front.process.send_signal(ending)
    assert front.wait() == (-ending if ending == signal.SIGKILL else 0)
    wait_until(lambda: not with_marker(marker), "the server's tree to be gone")
