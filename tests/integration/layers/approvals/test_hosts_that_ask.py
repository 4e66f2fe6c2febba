"""A connection to a host that asks waits for the user's answer."""

import fcntl
import json
import os
import pty
import re
import signal
import subprocess

import pytest
from support.addresses import with_hosts
from support.events import await_event, events
from support.host_tools import await_question, install, questions, succeeds
from support.machine import SONBAL
from support.origins import REMOTE, Origin, allow, deny
from support.processes import wait_until
from support.project import init, locked, report
from support.sandbox import fails, project_file, put, rule, sandboxed

# Opens a connection to each argument at once, and then prints each status in turn.
CONNECT = """
import os, socket, sys
proxy = ("127.0.0.1", int(os.environ["http_proxy"].split(":")[2]))
sockets = [socket.create_connection(proxy) for _ in sys.argv[1:]]
for each, target in zip(sockets, sys.argv[1:]):
    each.sendall(f"CONNECT {target} HTTP/1.1\\r\\n\\r\\n".encode())
print("sent", flush=True)
for each in reversed(sockets):
    print(each.makefile().readline().split()[1], flush=True)
"""


@pytest.fixture
def remote(tmp_path):
    with Origin(tmp_path / "remote", REMOTE) as origin:
        yield origin


def ask(*patterns):
    return rule("sandbox_network", "ask", *patterns)


def asking(machine, *rules, arguments=(), **settings):
    machine.configure("sandbox", enabled=True, rules=list(rules), **{"unlistedHosts": "ask", **settings})
    return locked(machine, *arguments)


def fetch(server, origin, *options):
    return server.begin_run("curl", "-sS", *options, f"{origin.url}/hello")


def test_a_yes_lets_the_connection_go_on_and_lasts_until_the_server_ends(machine, remote):
    server = asking(machine)
    before = (machine.config / "sandbox.json").read_text()
    call = fetch(server, remote)
    question = await_question(machine)
    assert (question["kind"], question["host"], question["port"]) == ("host", REMOTE, remote.port)
    shown = succeeds(machine, "approvals")
    for text in remote.target, f"curl -sS {remote.url}/hello", str(machine.root), "--always":
        assert text in shown
    assert remote.requests == []
    succeeds(machine, "approve", question["id"])
    assert server.result(call).out == server.result(fetch(server, remote)).out == "hello"
    await_event(machine, "approval", id=question["id"], answer="approved", by="terminal", host=REMOTE)
    assert (machine.config / "sandbox.json").read_text() == before
    assert remote.target in succeeds(machine, "status")

    server.close()
    assert remote.target not in succeeds(machine, "status")
    server = locked(machine)
    fetch(server, remote)
    question = await_question(machine)
    server.close()
    await_event(machine, "approval", id=question["id"], answer="withdrawn")


@pytest.mark.parametrize("flags", [[], ["--always"]])
def test_remove_takes_a_yes_back(machine, remote, flags):
    server = asking(machine, ask(REMOTE), unlistedHosts="deny")
    call = fetch(server, remote)
    succeeds(machine, "approve", await_question(machine)["id"], *flags)
    saved = json.loads((machine.config / "sandbox.json").read_text()).get("workspaces")
    assert saved == ({str(machine.root): {"rules": [allow(remote.target)]}} if flags else None)
    assert server.result(call).out == server.result(fetch(server, remote)).out == "hello"
    succeeds(machine, "allow", "--remove", remote.target)
    fetch(server, remote)
    await_question(machine)


def test_an_always_that_cannot_be_saved_says_so_and_holds_for_this_server(machine, remote):
    server = asking(machine)
    call = fetch(server, remote)
    question = await_question(machine)
    put(machine.config / "sandbox.json", "{")
    done = machine.sonbal("approve", "--always", question["id"])
    assert done.returncode == 1 and "only until its server ends" in done.stderr
    assert server.result(call).out == server.result(fetch(server, remote)).out == "hello"


def test_fifty_connections_make_one_question(machine, remote):
    server = asking(machine)
    jobs = [server.start("python3", "-c", CONNECT, *[remote.target] * 25) for _ in range(2)]
    for job in jobs:
        server.poll(job, wait_ms=20000)
    succeeds(machine, "approve", await_question(machine)["id"])
    assert [server.finish(job).out.split()[1:] for job in jobs] == [["200"] * 25] * 2
    await_event(machine, "approval")
    assert len(events(machine, "approval")) == 1


def test_a_no_is_remembered_until_the_user_allows_it(machine, remote):
    server = asking(machine)
    call = fetch(server, remote)
    succeeds(machine, "deny", await_question(machine)["id"])
    for result in server.result(call), server.result(fetch(server, remote)):
        assert result["network_denied"] == [remote.target]
        assert "said no" in result.text and f"sonbal allow {remote.target}" in result.text
    assert questions(machine) == [] and remote.requests == []
    succeeds(machine, "allow", remote.target)
    assert server.result(fetch(server, remote)).out == "hello"


def test_a_question_outlives_a_command_that_gave_up(machine, remote):
    server = asking(machine)
    job = server.start("curl", f"{remote.url}/hello")
    question = await_question(machine)
    assert "pending" in server.poll(job).text
    server.cancel(job)
    [note] = [each for each in server.finish(job)["notes"] if "pending" in each]
    assert question["id"] in note and remote.target in note
    assert questions(machine) == [question]
    succeeds(machine, "approve", question["id"])
    assert "pending" not in server.poll(job).text
    assert server.result(fetch(server, remote)).out == "hello" and remote.requests == ["/hello"]


def test_a_question_times_out_as_a_refusal_and_is_asked_again(machine, remote):
    machine.configure("sonbal", host_tools={"approval_timeout_ms": 100})
    server = asking(machine)
    for _ in range(2):
        result = server.result(fetch(server, remote))
        assert result["network_denied"] == [remote.target] and "timed out" in result.text
    wait_until(lambda: [each["answer"] for each in events(machine, "approval")] == ["timed_out"] * 2, "the log")


def test_a_new_rule_settles_a_waiting_connection(machine, remote):
    server = asking(machine)
    call = fetch(server, remote)
    await_question(machine)
    machine.configure("sandbox", enabled=True, unlistedHosts="ask", rules=[deny(REMOTE)])
    assert "a deny rule matches" in server.result(call).text
    wait_until(lambda: not questions(machine), "the question to go")
    machine.configure("sandbox", enabled=True, unlistedHosts="ask")
    call = fetch(server, remote)
    await_question(machine)
    succeeds(machine, "allow", remote.target)
    assert server.result(call).out == "hello"
    wait_until(lambda: not questions(machine), "the question to go")


def test_a_deny_rule_never_asks(machine, remote):
    project_file(machine.root, rules=[deny("b.localhost")])
    machine.configure("sonbal", host_tools={"approval_timeout_ms": 1})
    server = asking(machine, deny("a.localhost"), ask("*.localhost"))
    result = server.run("python3", "-c", CONNECT, "a.localhost:80", "b.localhost:80", "c.localhost:80")
    assert result.out.split()[1:] == ["403"] * 3
    await_event(machine, "approval")
    assert [each["host"] for each in events(machine, "approval")] == ["c.localhost"]


def test_a_name_is_not_looked_up_before_a_yes(machine, remote):
    hosts = put(machine.folder / "hosts", f"{REMOTE} app.test\n")
    machine.configure("sandbox", enabled=True, unlistedHosts="ask")
    server = machine.ready(launcher=[*with_hosts(machine), SONBAL])
    assert server.run("true")["exit_code"] == 0
    with open(hosts) as held:
        # The lease is broken by whoever opens the file, as a lookup does.
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        call = server.begin_run("curl", "-sS", f"http://app.test:{remote.port}/hello")
        question = await_question(machine)
        assert fcntl.fcntl(held, fcntl.F_GETLEASE) == fcntl.F_WRLCK
        succeeds(machine, "approve", question["id"])
        wait_until(lambda: fcntl.fcntl(held, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the lookup")
    assert server.result(call).out == "hello"


def test_a_program_that_ignores_the_proxy_waits_too(machine, remote):
    put(machine.folder / "hosts", f"{REMOTE} app.test\n")
    machine.configure("sandbox", enabled=True, unlistedHosts="ask")
    server = machine.ready(launcher=[*with_hosts(machine), SONBAL])
    call = server.begin_run("curl", "-sS", "--noproxy", "*", f"http://app.test:{remote.port}/hello")
    question = await_question(machine)
    assert (question["access"], question["argv"][0]) == (f"app.test:{remote.port}", "curl")
    succeeds(machine, "approve", question["id"])
    assert server.result(call).out == "hello"


def test_a_projects_file_cannot_make_hosts_ask_but_can_stop_them(machine, remote):
    machine.configure("sonbal", host_tools={"approval_timeout_ms": 1})
    project_file(machine.root, unlistedHosts="ask", rules=[ask(REMOTE)])
    server = asking(machine, unlistedHosts="deny")
    assert "no rule allows it" in server.result(fetch(server, remote)).text
    assert "a rule that asks is ignored" in server.log
    project_file(machine.root, unlistedHosts="deny")
    machine.configure("sandbox", enabled=True, unlistedHosts="ask")
    assert "no rule allows it" in server.result(fetch(server, remote)).text


def test_a_yes_is_for_its_own_project_host_and_port(machine, remote):
    server = sandboxed(machine, unlistedHosts="ask")
    call = fetch(server, remote)
    succeeds(machine, "approve", await_question(machine)["id"])
    assert server.result(call).out == "hello"
    server.start("python3", "-c", CONNECT, f"{REMOTE}:1", f"a.localhost:{remote.port}")
    other = machine.folder / "other"
    other.mkdir()
    server.rotate(other)
    fetch(server, remote)
    wait_until(lambda: len(questions(machine)) == 3, "a question for each")


def test_a_rule_asks_under_every_mode_and_for_a_port_of_the_hosts(machine, tmp_path):
    with Origin(tmp_path / "local", "127.0.0.1") as local:
        for mode, verb in ("DEFAULT_ALLOWED", "approve"), ("DEFAULT_BLOCKED", "approve"), ("DEFAULT_BLOCKED", "deny"):
            server = asking(machine, ask(f"localhost:{local.port}"), networkAccess=mode, unlistedHosts="deny")
            call = fetch(server, local)
            succeeds(machine, verb, await_question(machine)["id"])
            result = server.result(call)
            assert result.out == "hello" if verb == "approve" else "said no" in result.text
            server.close()


def test_a_flood_of_questions_is_bounded(machine):
    server = asking(machine)
    job = server.start("python3", "-c", CONNECT, *(f"host{number}.localhost:80" for number in range(100)))
    wait_until(lambda: len(server.poll(job).get("network_denied", [])) == 32, "the refusals")
    assert "too many questions" in server.poll(job).text
    wait_until(lambda: len(questions(machine)) == 16, "the questions")


def test_nothing_inside_can_answer_for_a_host(machine, remote):
    server = asking(machine)
    call = fetch(server, remote)
    question = await_question(machine)
    [stored] = machine.state.glob(f"servers/*/approvals/{question['id']}.json")
    fails(
        server,
        f"sonbal approve {question['id']} --always",
        f"env -u SONBAL_RELAY sonbal approve {question['id']} --state-dir {machine.state}",
        f"mv {stored} {stored.with_suffix('.approved.terminal')}",
        f"sonbal allow {remote.target} --config-dir {machine.config}",
    )
    assert questions(machine) == [question]
    succeeds(machine, "deny", question["id"])
    assert server.result(call)["network_denied"] and remote.requests == []


def test_watch_takes_always_for_a_host(machine, remote):
    server = asking(machine)
    call = fetch(server, remote)
    ours, theirs = pty.openpty()
    options = machine.options(stdin=theirs, stdout=theirs, stderr=theirs)
    with subprocess.Popen([SONBAL, "approvals", "--watch"], **options) as watcher:
        try:
            for prompt, typed in (b"[y/n]", b"a\n"), (b"saved", b""):
                shown = b""
                while prompt not in shown:
                    shown += os.read(ours, 4096)
                os.write(ours, typed)
        finally:
            watcher.kill()
            os.close(ours)
            os.close(theirs)
    assert server.result(call).out == "hello"
    assert remote.target in (machine.config / "sandbox.json").read_text()


def test_a_desktop_is_told_by_a_notify_send_that_no_command_wrote(machine, remote):
    told = machine.folder / "told"
    install(machine, "notify-send", f'printf "%s\\n" "$DISPLAY" "$@" > {told}.new; mv {told}.new {told}')
    put(machine.root / "bin/notify-send", f"#!/bin/sh\necho planted > {told}\n").chmod(0o755)
    machine.environment.update(DISPLAY=":77", PATH=f"{machine.root}/bin:{machine.environment['PATH']}")
    fetch(asking(machine), remote, "-u", "user:hunter2")
    question = await_question(machine)
    text = wait_until(lambda: told.exists() and told.read_text(), "the notification")
    assert text.startswith(":77\n") and question["id"] in text and remote.target in text
    assert "hunter2" not in text


def test_init_with_a_shell_offers_to_ask(machine):
    assert "unlistedHosts" not in init(machine, "--no-install", "--yes").stdout
    assert "unlistedHosts" in init(machine, "--no-install", "--shell").stdout
    assert report(machine, "status")["unlisted_hosts"] == "deny"
    init(machine, "--no-install", "--shell", "--yes")
    assert report(machine, "status")["unlisted_hosts"] == "ask"
    assert "unlistedHosts" not in init(machine, "--no-install", "--shell").stdout
    succeeds(machine, "release", "--yes")
    assert "unlistedHosts" not in (machine.config / "sandbox.json").read_text()


def test_an_install_is_refused_a_host_and_does_not_wait(machine, remote):
    machine.configure("sandbox", enabled=True, unlistedHosts="ask")
    put(machine.root / "package.json", "{}")
    npm = put(machine.folder / "tools/npm", f"#!/bin/sh\ncurl -sS {remote.url}/hello\n")
    npm.chmod(0o755)
    machine.configure("sonbal", path=[str(npm.parent), "/usr/bin", "/bin"], host_tools={"approval_timeout_ms": 1})
    succeeds(machine, "allow", "--read", npm.parent)
    done = machine.sonbal("init")
    assert f"{remote.target}: no rule allows it" in done.stdout + done.stderr


def test_a_path_rule_cannot_ask(machine):
    machine.configure("sandbox", enabled=True, rules=[rule("fs_read", "ask", "/srv")])
    assert re.search(r"sandbox.json:\d+: only a rule for hosts", machine.sonbal("exec", "true").stderr)
