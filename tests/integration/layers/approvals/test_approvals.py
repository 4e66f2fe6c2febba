import json
import os
import pty
import subprocess

from support.events import await_event
from support.host_tools import (
    answered,
    assert_refused,
    await_question,
    grant,
    granted,
    install,
    questions,
    succeeds,
)
from support.machine import SONBAL
from support.processes import wait_until
from support.project import locked
from support.sandbox import fails, passes, sandboxed


def test_a_call_that_asks_runs_only_if_approved_and_only_once(machine):
    path = grant(machine, "deploy", "echo ran", "--ask", "--allow", "^plan$")
    server = sandboxed(machine)
    assert passes(server, "deploy plan") == "ran\n"
    question, result = answered(machine, server, "approve", "deploy", "apply")
    assert (result.out, result["exit_code"]) == ("ran\n", 0) and question["id"] in result.err
    assert (question["argv"], question["program"]) == (["deploy", "apply"], str(path))
    assert machine.sonbal("approve", question["id"]).returncode == 1
    _, result = answered(machine, server, "deny", "deploy", "apply")
    assert_refused(result, "the user denied it")
    await_event(machine, "approval", id=question["id"], answer="approved")
    await_event(machine, "approval", answer="denied")
    [folder] = machine.state.glob("servers/*/approvals")
    assert not list(folder.iterdir())


def test_with_no_answer_the_call_is_refused(machine):
    machine.configure("sonbal", host_tools={"auto_approve": False, "approval_timeout_ms": 100})
    grant(machine, "deploy", "echo ran")
    assert_refused(sandboxed(machine).run("deploy"), "nobody approved", "approvals --watch")
    await_event(machine, "approval", answer="timed_out")
    assert questions(machine) == []


def test_nothing_inside_can_approve(machine):
    grant(machine, "deploy", "echo ran", "--ask")
    server = sandboxed(machine)
    job = server.start("deploy")
    question = await_question(machine)
    [stored] = machine.state.glob(f"servers/*/approvals/{question['id']}.json")
    file = stored.with_suffix("")
    fails(
        server,
        f"sonbal approve {question['id']}",
        f"env -u SONBAL_RELAY sonbal approve {question['id']} --state-dir {machine.state}",
        "sonbal approvals",
        f"mv {file}.json {file}.approved.terminal",
    )
    assert questions(machine) == [question]
    server.cancel(job)
    await_event(machine, "approval", answer="withdrawn")
    assert questions(machine) == [] and server.finish(job).out == ""


def test_a_shutdown_withdraws_a_question_and_records_that(machine):
    grant(machine, "deploy", "echo ran", "--ask")
    server = sandboxed(machine)
    server.start("deploy")
    question = await_question(machine)
    server.close()
    await_event(machine, "approval", id=question["id"], answer="withdrawn")


def test_a_question_dies_with_its_server_and_an_approval_with_its_grant(machine):
    grant(machine, "deploy", "echo ran", "--ask")
    server = sandboxed(machine)
    server.start("deploy")
    question = await_question(machine)
    server.process.kill()
    server.wait()
    assert machine.sonbal("approve", question["id"]).returncode == 1 and questions(machine) == []

    server = machine.ready()
    job = server.start("deploy")
    question = await_question(machine)
    succeeds(machine, "tools", "rm", "deploy")
    succeeds(machine, "approve", question["id"])
    assert_refused(server.finish(job), "not granted")


def test_watch_shows_the_exact_call_and_ignores_what_was_typed_before(machine):
    grant(machine, "deploy", "echo ran", "--ask")
    server = locked(machine, "--agent", "robin")
    ours, theirs = pty.openpty()
    options = machine.options(stdin=theirs, stdout=theirs, stderr=theirs, env={"NO_COLOR": "1"})

    def read_until(text):
        shown = b""
        while text not in shown:
            shown += os.read(ours, 4096)
        return shown.decode()

    with subprocess.Popen([SONBAL, "approvals", "--watch"], **options) as watcher:
        try:
            read_until(b"Waiting")
            os.write(ours, b"y\n")
            read_until(b"y\r\n")
            call = server.begin_run("deploy", "a b", "\x1b[2K\r\u202e", "\\x1b", "")
            shown = read_until(b"[y/n]")
            assert r'deploy "a b" "\x1b[2K\x0d\xe2\x80\xae" "\\x1b" ""' in shown
            assert "robin" in shown and str(machine.root) in shown and "no allow pattern" in shown
            os.write(ours, b"n\n")
            assert_refused(server.result(call), "denied")
            call = server.begin_run("deploy")
            read_until(b"[y/n]")
            os.write(ours, b"maybe\n")
            read_until(b"[y/n]")
            os.write(ours, b"Y\n")
            assert server.result(call).out == "ran\n"
        finally:
            watcher.kill()
            os.close(ours)
            os.close(theirs)


def test_a_command_that_could_scroll_away_is_marked(machine):
    grant(machine, "deploy", "true", "--ask")
    sandboxed(machine).start("deploy", "destroy", " " * 5000 + "Command  deploy plan")
    await_question(machine)
    assert "is 5037 bytes long" in succeeds(machine, "approvals").splitlines()[-2]


def test_watch_gives_a_program_each_question_as_a_line(machine):
    grant(machine, "deploy", "true", "--ask")
    command = [SONBAL, "approvals", "--watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **machine.options()) as watcher:
        try:
            server = sandboxed(machine)
            for word in "one", "two":
                server.start("deploy", word)
                assert json.loads(watcher.stdout.readline())["argv"] == ["deploy", word]
        finally:
            watcher.kill()


def test_a_requested_tool_works_in_the_same_command(machine):
    install(machine, "deploy", "echo ran")
    server = sandboxed(machine)
    assert_refused(server.sh("sonbal tools request no-such-tool --reason x"), "not installed")
    assert_refused(server.sh("sonbal tools request /bin/sh --reason x"), "not a program's name")
    script = "sonbal tools request deploy --reason 'to ship' && deploy"
    _, result = answered(machine, server, "deny", "sh", "-c", script)
    assert_refused(result, "denied")
    assert granted(machine) == {}
    question, result = answered(machine, server, "approve", "sh", "-c", script)
    assert (question["kind"], question["reason"]) == ("grant", "to ship")
    assert result.out.endswith("\nran\n") and granted(machine)["deploy"]["scope"] == "project"
    assert passes(server, script).endswith("\nran\n")
    wait_until(lambda: "deploy" in succeeds(machine, "log").partition("grant_added")[2], "the log")


def test_the_plain_list_shows_a_request_with_its_risk_and_how_to_answer(machine):
    install(machine, "deploy", "true")
    assert "Nothing waits" in succeeds(machine, "approvals")
    server = sandboxed(machine)
    call = server.begin_run("sonbal", "tools", "request", "deploy", "--reason", "to ship")
    question = await_question(machine)
    shown = succeeds(machine, "approvals")
    for text in question["id"], "the agent says: to ship", "outside the sandbox", "lasts", "sonbal deny ID":
        assert text in shown
    succeeds(machine, "deny", question["id"])
    assert_refused(server.result(call), "denied")


def test_a_request_in_a_locked_project_says_how_the_tool_can_be_run(machine):
    install(machine, "deploy", "true")
    server = locked(machine, allowed=["sonbal tools"])
    _, result = answered(machine, server, "approve", "sonbal", "tools", "request", "deploy", "--reason", "x")
    assert "from a script, or directly if commands.allowed" in result.out
    assert server.run("deploy")["status"] == "command_refused"
