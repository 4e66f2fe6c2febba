"""Each wait goes on until a millisecond before its limit, and ends there, by a stopped clock."""

import contextlib
import ctypes
import fcntl
import os
import select
import signal
import socket

import pytest

from support.clock import HOUR, MINUTE, SECOND, Clock, clock, hung  # noqa: F401
from support.connector import compile_connector
from support.events import events
from support.host_tools import assert_refused, await_question, grant, install, questions, relay
from support.machine import NOBODY, SONBAL
from support.mcp import LEGACY
from support.processes import children, gate, state, wait_for_file, wait_until
from support.project import locked, serving, write_rules
from support.sandbox import put, replace_folder_of_next_life, rule, sandboxed
from support.service import installation, needs_root  # noqa: F401
from support.trees import Tree, keepers
from support.web import PING_BODY, is_pong, listen

LASTING = "echo $$ > new; mv new pid; exec sleep 100"
# A clock does not wait for a sandbox's process 1. The launcher steps in this much after the limit.
STEPPING_IN = 1500
PTRACE_SEIZE, PTRACE_INTERRUPT = 0x4206, 0x4207


def lasting(machine):
    """Waits for LASTING to run outside a sandbox. Gives a function that says if it still does."""
    wait_for_file(machine.root / "pid")
    pid = int((machine.root / "pid").read_text())
    return lambda: state(pid) not in (None, "Z")


def silent(stream):
    return lambda: not select.select([stream], [], [], 0)[0]


def running(server):
    return lambda: server.process.poll() is None


def unanswered(server, number):
    return lambda: server.call("ping") and not server.answered(number)


def printed(command):
    """The exit status of what machine.serve() started, and all that it wrote."""
    return command.wait(), command.process.stdout.read().decode() + command.log


@pytest.mark.parametrize("arguments, limit", [({}, 30 * SECOND), ({"timeout_ms": 110_000}, 110_000)])
def test_a_run(machine, clock, arguments, limit):
    server = machine.ready()
    run = server.begin_run("sh", "-c", LASTING, **arguments)
    clock.reach(limit, lasting(machine))
    result = server.result(run)
    assert (result["status"], result["duration_ms"]) == ("timed_out", limit)
    assert "start_process" in result.text


def test_a_poll_and_its_job(machine, clock):
    server = machine.ready()
    job = server.start("sh", "-c", LASTING)
    lives = lasting(machine)
    poll = server.begin_call("poll_process", job_id=job["job_id"], wait_ms=50 * SECOND)
    server.call("ping")
    clock.reach(50 * SECOND, unanswered(server, poll))
    clock.move(1)  # A poll adds this, so as never to be early.
    assert server.result(poll)["status"] == "running"
    clock.reach(HOUR - 50_001, lives)
    result = server.finish(job)
    assert (result["status"], result["duration_ms"]) == ("timed_out", HOUR)


def test_exec(machine, clock):
    command = machine.serve("exec", "sh", "-c", LASTING)
    clock.reach(HOUR, lasting(machine))
    status, text = printed(command)
    assert status == 124 and "after 3600 s" in text


def test_a_command_that_ignores_sigterm(machine, clock):
    server = machine.ready()
    job = server.start("sh", "-c", f"trap '' TERM; {LASTING}")
    lives = lasting(machine)
    server.cancel(job)
    clock.reach(SECOND, lives)
    assert server.finish(job)["status"] == "cancelled" and not lives()


def test_a_request_at_the_end_of_input(machine, clock):
    server = machine.ready()
    server.begin_run("sh", "-c", LASTING)
    lives = lasting(machine)
    server.process.stdin.close()
    clock.reach(500, lives)
    assert server.wait() == 0 and not lives()


def test_idle_keepers(machine, clock):
    server = machine.ready()
    for job in [server.start("sleep", "100") for _ in range(3)]:
        server.cancel(job)
        server.finish(job)
    clock.reach(30 * SECOND, lambda: len(keepers(server)) == 3)
    wait_until(lambda: len(keepers(server)) == 1, "two to leave")


def test_the_cooldown_of_a_root(machine, clock):
    server = machine.ready()
    arguments = {"root": str(machine.root)}
    arguments["operation_id"] = server.call("rotate_workspace_token", **arguments)["operation_id"]
    clock.reach(SECOND, lambda: server.call("rotate_workspace_token", **arguments)["retry_after_ms"])
    assert server.call("rotate_workspace_token", **arguments)["status"] == "rotated"


def test_resolving_a_root_and_the_steps_that_wait_for_a_disk(machine, clock):
    server = machine.ready()
    with hung(machine.root) as looks:
        calls = [
            server.begin_call("rotate_workspace_token", root=str(machine.root)) for _ in range(1000)
        ]
        looks(4)
        # A client's unanswered messages are bounded too, but a step outlasts a cancel.
        for call in calls[4:]:
            server.notify("notifications/cancelled", {"requestId": call})
        calls[4:] = [
            server.begin_call("rotate_workspace_token", root=str(machine.root)) for _ in range(24)
        ]
        server.call("rotate_workspace_token", root="/").assert_error("capacity_exceeded", "a disk")
        clock.reach(10 * SECOND, lambda: server.run("true") and not any(map(server.answered, calls)))
        for call in calls:
            server.result(call).assert_error("invalid_root", "10 s", "disk")
    wait_until(lambda: not server.call("rotate_workspace_token", root="/").is_error, "a thread")


def test_reading_policy(machine, clock):
    machine.configure("sandbox", enabled=False)
    server = machine.ready()
    with hung(machine.config / "sandbox.json") as looks:
        run = server.begin_run("touch", "ran")
        looks()
        clock.reach(5 * SECOND, unanswered(server, run))
        server.result(run).assert_error("sandbox_unavailable", "the disk did not answer", "; ")
    assert not (machine.root / "ran").exists() and server.run("true")["exit_code"] == 0


def test_noticing_changed_policy(machine, clock):
    machine.configure("sandbox", enabled=False, mcpSandboxing=False)
    front = machine.serve("wrap", "sh", "-c", LASTING)
    lives = lasting(machine)
    clock.settle()
    machine.configure("sandbox", enabled=True, mcpSandboxing=True)
    clock.reach(200, lives)
    wait_until(lambda: "restarting" in front.log, "a restart")


def test_building_a_sandbox(machine, clock):
    slow = install(machine, "slow", f"cd {machine.root}\n{LASTING}")
    machine.configure("sandbox", enabled=False)
    server = machine.ready()
    machine.configure("sandbox", enabled=True, bubblewrap=str(slow))
    run = server.begin_run("true")
    lives = lasting(machine)
    clock.reach(20 * SECOND, lives)
    clock.skip(STEPPING_IN)
    server.result(run).assert_error("sandbox_unavailable", "20 s", "sonbal doctor")


def test_an_http_session(machine, clock):
    web = listen(machine)
    used, idle = web.client(LEGACY[-1]), web.client(LEGACY[-1])
    clock.reach(24 * HOUR, lambda: "result" in used.request("ping"))
    clock.settle()
    body = b'{"jsonrpc":"2.0","id":9,"method":"ping"}'
    assert [web.ask(each.headers({}), body).status for each in (used, idle)] == [200, 404]


def test_an_idle_http_connection(machine, clock):
    web = listen(machine)
    wire = web.connect().send(web.request())
    assert is_pong(wire.response())
    clock.reach(75 * SECOND, silent(wire.socket))
    assert wire.is_closed()


def test_an_http_client_that_reads_slowly_is_not_idle(machine, clock):
    client = listen(machine).client(root=machine.root)
    (machine.root / "escapes").write_bytes(b"\x01" * 262144)
    wire = client.endpoint.connect()
    wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * 1024)
    client.endpoint.connect = lambda: wire
    client.begin_run("sh", "-c", "cat escapes; cat escapes >&2", max_output_bytes=262144)
    response, body = wire.begin(), b""
    while piece := response.read(512 * 1024):
        body += piece
        clock.skip(50 * SECOND)
    assert len(body) == int(response.getheader("Content-Length")) > 5_000_000


def test_the_head_of_an_http_request_and_each_16_kib_of_its_body(machine, clock):
    web = listen(machine)
    request = web.request(body=PING_BODY.ljust(16 * 1024 + 1))
    head, short, enough = (web.connect().send(request[:end]) for end in (20, -2, -2))
    assert is_pong(web.ask())
    clock.skip(SECOND)
    enough.send(b" ")
    clock.reach(9 * SECOND, lambda: silent(head.socket)() and silent(short.socket)())
    assert head.response().status == short.response().status == 408
    assert is_pong(enough.send(b" ").response())


@pytest.fixture
def call(machine, clock):
    """Calls a host tool through a relay, from outside any sandbox, which would have its own limit."""
    with contextlib.ExitStack() as stack:

        def begin(name, *arguments):
            _, path = stack.enter_context(relay(machine))
            stack.callback(clock.run)
            (shim := machine.folder / name).symlink_to(SONBAL)
            return machine.serve(*arguments, launcher=[shim], env={"SONBAL_RELAY": str(path)})

        yield begin


@pytest.mark.parametrize("flags, limit", [([], 2 * MINUTE), ([f"--timeout-ms={HOUR}"], HOUR)])
def test_a_call_of_a_host_tool(machine, clock, call, flags, limit):
    grant(machine, "slow", LASTING, *flags)
    shim = call("slow")
    clock.reach(limit, lasting(machine))
    assert shim.wait() == 124 and f"after {limit} ms" in shim.log and "--timeout-ms" in shim.log


@pytest.mark.parametrize("settings, limit", [({}, 2 * MINUTE), ({"approval_timeout_ms": HOUR}, HOUR)])
def test_an_approval(machine, clock, call, settings, limit):
    machine.configure("sonbal", host_tools={"auto_approve": False, **settings})
    grant(machine, "deploy", "touch ran")
    shim = call("deploy")
    await_question(machine)
    clock.reach(limit, lambda: questions(machine))
    clock.skip(50)  # It looks this often.
    assert shim.wait() == 126 and "nobody approved it in time" in shim.log
    assert not questions(machine) and not (machine.root / "ran").exists()


@pytest.mark.parametrize(
    "words, limit",
    [(["deploy"], 10), (["sonbal", "tools", "request", "other", "--reason=why"], 15)],
    ids=["a call", "a request"],
)
def test_checking_a_host_tool(machine, clock, call, words, limit):
    deploy = grant(machine, "deploy", "touch ran")
    other = install(machine, "other", "true")
    with hung(deploy if len(words) == 1 else other) as looks:
        shim = call(*words)
        looks()
        clock.reach(limit * SECOND, running(shim))
        assert shim.wait() == 126 and "in time; try again" in shim.log
    assert not (machine.root / "ran").exists()


def test_storing_a_question(machine, clock):
    machine.configure("sonbal", host_tools={"auto_approve": False})
    grant(machine, "deploy", "true")
    server = sandboxed(machine)
    job = server.start("deploy")
    await_question(machine)
    with hung(machine.home) as looks:
        for _ in range(4):  # These take every thread.
            server.begin_call("rotate_workspace_token", root=str(machine.home))
        looks(4)
        [folder] = machine.state.glob("servers/*/approvals")
        put(folder / "other")  # Any change there makes it look for an answer.
        clock.reach(10 * SECOND, lambda: "could not" not in server.poll(job).err)
        wait_until(lambda: "could not" in server.poll(job).err, "the refusal")
    clock.run()
    assert_refused(server.finish(job), "could not be stored")


def test_making_shims(machine, clock):
    program = install(machine, "gh", "true")
    server = sandboxed(machine)
    with hung(program) as looks:
        run = server.begin_run("sh", "-c", "ls /run/sonbal/host/bin/gh")
        looks()
        clock.reach(10 * SECOND, unanswered(server, run))
        server.result(run).assert_error("sandbox_unavailable", "disk is slow", "try again")


def test_reading_the_users_settings(machine, clock):
    settings = put(machine.home / ".gitconfig", "[user]\nname = Tester\n")
    server = sandboxed(machine)
    with hung(settings) as looks:
        run = server.begin_run("git", "config", "user.name")
        looks()
        clock.reach(10 * SECOND, unanswered(server, run))
        server.result(run).assert_error("sandbox_unavailable", "try again")
    clock.run()
    assert server.run("git", "config", "user.name").out == "Tester\n"


def test_listing_the_aliases_of_gh(machine, clock, call):
    install(machine, "gh", f"cd {machine.root}; {LASTING}")
    shim = call("gh", "mine")
    clock.reach(20 * SECOND, lasting(machine))
    assert shim.wait() == 126 and "did not end in 20 s" in shim.log


def test_a_caller_that_does_not_finish_its_request(machine, clock):
    with relay(machine) as (_, path), socket.socket(socket.AF_UNIX) as caller:
        caller.settimeout(20)
        caller.connect(str(path))
        caller.send(b"c")
        clock.reach(10 * SECOND, silent(caller))
        assert caller.recv(1) == b""


def test_the_lock_on_a_file_of_the_state_folder(machine, clock):
    grant(machine, "deploy", "true")
    [lock] = machine.state.glob("grants*lock")
    with open(lock) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        command = begin_waiting(machine, clock, "tools", "rm", "deploy")
        clock.reach(5 * SECOND, running(command))
        assert command.wait() == 1 and "timed out" in command.log and "; " in command.log


def test_the_events_that_wait_for_a_disk_at_exit(machine, clock):
    machine.state.mkdir()
    with hung(machine.state / "events.jsonl") as looks:
        server = machine.ready()
        server.run("true")
        looks()
        server.process.terminate()
        clock.reach(500, running(server))
        assert server.wait() == 0 and not events(machine)


def test_the_handshake_of_a_restarted_server(machine, clock):
    answer = """read line; echo '{"id":1,"result":{}}'"""
    script = f"if [ -e first ]; then read line; {LASTING}; fi; touch first; {answer}; exec cat"
    machine.configure("sandbox", enabled=False, mcpSandboxing=False)
    front = machine.serve("wrap", "sh", "-c", script)
    front.send({"id": 1, "method": "initialize"})
    assert front.receive()["id"] == 1
    machine.configure("sandbox", enabled=True, mcpSandboxing=True)
    clock.skip(200)
    wait_for_file(machine.root / "pid")
    clock.reach(MINUTE, lambda: "handshake" not in front.log)
    assert front.wait() == 1 and "handshake" in front.log and "60 s" in front.log


def test_a_wrapped_server_whose_client_has_closed(machine, clock):
    machine.configure("sandbox", enabled=False, mcpSandboxing=False)
    front = machine.serve("wrap", "sh", "-c", f"cat; {LASTING}")
    front.process.stdin.close()
    lives = lasting(machine)
    clock.reach(5 * SECOND, lives)
    assert front.wait() == 0 and not lives()


def test_a_diagnosis(machine, clock):
    hang = """#include <poll.h>
    static void hang(const struct sonbal_host *host, const struct sonbal_settings *settings)
    { for (host->log(host, SONBAL_LOG_INFO, "began");;) poll(0, 0, -1); }"""
    plugin = compile_connector(machine, '.name = "slow", .diagnose = hang', hang)
    doctor = machine.serve("doctor", "--connector", plugin)
    wait_until(lambda: "began" in doctor.log, "the diagnosis")
    clock.reach(MINUTE, running(doctor))
    assert doctor.wait() == 1 and "did not finish in 60 s" in doctor.log


@pytest.mark.parametrize("program", ["git", "tool"])
def test_a_command_that_doctor_tries(machine, clock, program):
    script = f"cd {machine.root}; [ ! -e pid ] || exit 0; {LASTING}"
    path = (install if program == "git" else grant)(machine, program, script)
    machine.configure("sonbal", path=[str(path.parent), "/usr/bin"], host_tools={"gh": False})
    doctor = machine.serve("doctor")
    clock.reach(20 * SECOND, lasting(machine))
    _, text = printed(doctor)
    assert [line for line in text.splitlines() if program in line and "20 s" in line], text


def test_the_git_that_init_asks(machine, clock):
    script = '#!/bin/sh\ncase "$*" in *ls-files*) touch asked; exec sleep 100; esac'
    put(machine.root / "bin/git", script).chmod(0o755)
    machine.configure("sonbal", path=[str(machine.root / "bin"), "/usr/bin"])
    command = machine.serve("init", "--yes")
    wait_for_file(machine.root / "asked")
    clock.reach(30 * SECOND, running(command))
    clock.skip(STEPPING_IN)
    assert command.wait() == 0 and (machine.root / ".sonbal/sandbox.json").exists()


def test_an_install_step(machine, clock):
    put(machine.root / "Cargo.toml", "")
    put(machine.home / ".rustup/settings.toml", "")
    put(machine.home / ".cargo/bin/cargo", f"#!/bin/sh\n{LASTING}").chmod(0o755)
    command = machine.serve("init", "--yes")
    wait_for_file(machine.root / "pid")
    clock.reach(HOUR, running(command))
    clock.skip(STEPPING_IN)
    status, text = printed(command)
    assert status == 1 and "after 3600 s" in text and "--no-install" in text


def test_a_wrapped_server_that_lasts_starts_the_count_of_restarts_again(machine, clock):
    vault = machine.root / "vault"
    vault.mkdir()
    machine.configure("sandbox", enabled=True, mcpSandboxing=True, rules=[rule("fs_write", "deny", "vault")])
    script = f"""echo >> lives; life=$(wc -l < lives)
        if [ $life = 11 ]; then touch long; {gate("go")}; fi
        if [ $life = 12 ]; then touch last; else mkdir alive; fi; exec sleep 100"""
    machine.serve("wrap", "sh", "-c", script)
    for _ in range(10):
        replace_folder_of_next_life(machine, vault)
    wait_for_file(machine.root / "long")
    clock.skip(10 * SECOND)
    put(machine.root / "go")
    replace_folder_of_next_life(machine, vault)
    wait_for_file(machine.root / "last")


def hold(pid):
    """Holds a process's main thread as a debugger does, which SIGCONT does not undo."""
    for request in PTRACE_SEIZE, PTRACE_INTERRUPT:
        assert ctypes.CDLL(None).ptrace(request, pid, None, None) == 0
    assert os.WIFSTOPPED(os.waitpid(pid, 0)[1])


def begin_waiting(machine, clock, *arguments):
    """Starts a command, and returns once it waits."""
    waiters = clock.waiters()
    command = machine.serve(*arguments)
    wait_until(lambda: clock.waiters() > waiters, "the wait")
    return command


@needs_root
def test_release_kills_a_server_that_does_not_stop(machine, clock):
    server = locked(machine)
    # Any thread that still keeps time would let the server's own 2 s limit end it first.
    for _ in range(3):
        clock.skip(SECOND)
    hold(server.pid)
    command = begin_waiting(machine, clock, "release", "--yes")
    clock.reach(5 * SECOND, lambda: state(server.pid) == "t")
    assert server.wait() == -signal.SIGKILL and command.wait() == 0


@needs_root
def test_release_gives_up_on_a_server_that_it_cannot_kill(unprivileged):
    with Clock(unprivileged) as clock:
        rules = write_rules(unprivileged)
        serving(unprivileged, user=0)
        command = begin_waiting(unprivileged, clock, "release", "--yes")
        clock.skip(5 * SECOND)
        clock.reach(5 * SECOND, running(command))
        assert command.wait() == 1 and "did not stop" in command.log and rules.exists()


def supervised(machine, installation):
    launcher = ["sh", "-c", 'exec "$@" 3<&0 </dev/null', "sh", SONBAL, "--service", "--supervise"]
    arguments = "--config-dir", installation.config, "--connector", "openai"
    with open(installation.key) as key:
        return machine.serve(*arguments, launcher=launcher, stdin=key, env=installation.environment)


@needs_root
def test_a_supervisors_stop(unprivileged, installation):
    with Clock(unprivileged) as clock:
        supervisor = supervised(unprivileged, installation)
        wait_until(installation.instances, "a server to poll")
        [server] = children(supervisor.pid)
        hold(server)
        waiters = clock.waiters()
        supervisor.process.terminate()
        wait_until(lambda: clock.waiters() > waiters, "the wait")
        clock.reach(5 * SECOND, lambda: state(server) == "t")
        assert os.WTERMSIG(os.waitpid(server, 0)[1]) == signal.SIGKILL
        assert supervisor.wait() == 0


@needs_root
def test_a_supervised_server_that_lasts_starts_the_count_of_restarts_again(unprivileged, installation):
    with Clock(unprivileged) as clock:
        supervisor = supervised(unprivileged, installation)
        for life in range(1, 6):
            wait_until(lambda: len(installation.instances()) == life, "a server to poll")
            clock.move(10 * SECOND - (life < 5))
            os.kill(*children(supervisor.pid), signal.SIGKILL)
        wait_until(lambda: len(installation.instances()) == 6, "a sixth server")


@needs_root
def test_a_leftover_that_a_supervisor_cannot_kill(unprivileged, installation):
    if os.statvfs(unprivileged.root).f_flag & os.ST_NOSUID:
        pytest.skip("needs a temporary folder that honours set-user-ID")
    with Clock(unprivileged) as clock:
        supervisor = supervised(unprivileged, installation)
        client = installation.client(unprivileged.root)
        tree = Tree(unprivileged, "other_user")
        os.chown(tree.path, NOBODY - 1, NOBODY)
        tree.path.chmod(0o4550)
        unprivileged.root.chmod(0o775)
        try:
            client.start(*tree.argv)
            tree.wait_ready()
            os.kill(*children(supervisor.pid), signal.SIGKILL)
            wait_until(lambda: not keepers(supervisor), "the keeper to be killed")
            clock.reach(30 * SECOND, running(supervisor))
            assert supervisor.wait() == 1 and "cannot be killed" in supervisor.log
        finally:
            tree.kill()
