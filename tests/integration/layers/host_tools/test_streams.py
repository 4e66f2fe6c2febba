"""The input and output of host tools and of `sonbal exec`."""

import hashlib
import os
import pty
import random
import select
import shlex
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.events import await_event, events
from support.github import GitHub
from support.host_tools import answered, await_question, grant, relay, succeeds
from support.machine import SONBAL
from support.processes import state, wait_for_file, wait_until, with_marker
from support.sandbox import CANARY, passes, put, sandboxed

MIB = 1024 * 1024


class Caller:
    """Runs scripts in which `tool SCRIPT` has another shell run SCRIPT by way of Sonbal."""

    def __init__(self, machine, command, environment):
        self.machine, self.command, self.environment = machine, command, environment

    def sh(self, script, **options):
        script = f'tool() {{ {shlex.join(self.command)} "$@"; }}; {script}'
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, **options}
        options = self.machine.options(env=self.environment, timeout=60, **options)
        return subprocess.run(["bash", "-c", script], **options)

    def out(self, script, **options):
        done = self.sh(script, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def start(self, script):
        return self.machine.serve(script, launcher=self.command, env=self.environment)


def shim_of(machine, path, *flags):
    grant(machine, "tool", 'eval "$1"', *flags)
    (shim := machine.folder / "tool").symlink_to(SONBAL)
    return Caller(machine, [str(shim)], {"SONBAL_RELAY": str(path)})


@pytest.fixture
def shim(machine):
    with relay(machine) as (_, path):
        yield shim_of(machine, path)


@pytest.fixture(params=["shim", "exec", "sandboxed_exec"])
def caller(request, machine):
    if request.param == "shim":
        return request.getfixturevalue("shim")
    machine.configure("sandbox", enabled=request.param == "sandboxed_exec")
    return Caller(machine, [str(SONBAL), "exec", "--", "sh", "-c"], {})


def test_input_of_any_size_arrives_whole_from_a_pipe_or_a_file(machine, caller):
    data = random.Random(1).randbytes(5 * MIB + 1)
    (machine.root / "data").write_bytes(data)
    script = "cat data | tool cat | sha256sum; tool sha256sum < data; : | tool 'wc -c'"
    assert caller.out(script) == f"{hashlib.sha256(data).hexdigest()}  -\n" * 2 + "0\n"


def test_a_sandboxed_command_pipes_into_a_host_tool(machine):
    grant(machine, "load", "cat /dev/stdin > loaded")
    passes(sandboxed(machine), "seq 5 | load")
    assert (machine.root / "loaded").read_text() == "1\n2\n3\n4\n5\n"


def test_gh_gets_its_callers_input_whether_or_not_an_argument_names_it(machine):
    with closing(GitHub(machine)) as github:
        server = sandboxed(machine)
        passes(server, "echo field | gh api markdown -F text=@-")
        assert [body for _, _, body in github.requests] == [b'{"text":"field\\n"}']
        answered(machine, server, "approve", "sh", "-c", "echo unnamed | gh gist create")
        assert b"unnamed" in github.requests[-1][2]


def test_what_a_tool_does_not_read_is_left_for_the_next_reader(machine, caller):
    put(machine.root / "list", "a\nb\nc\n")
    loop = 'while read x; do tool "echo $x"; done'
    one_line = "{ tool 'read x; echo got $x'; cat; }"
    script = f"{loop} < list; cat list | {loop}; {one_line} < list; cat list | {one_line}"
    assert caller.out(script) == "a\nb\nc\n" * 2 + "got a\nb\nc\n" * 2
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"a\nb\nc\n")
        ours.shutdown(socket.SHUT_WR)
        assert caller.out(one_line, stdin=theirs) == "got a\nb\nc\n"


def test_a_file_is_left_exactly_where_the_tool_stopped(machine, caller):
    (machine.root / "data").write_bytes(bytes(3 * MIB))
    script = "{ tool 'dd bs=1500000 count=1 iflag=fullblock status=none | wc -c'; cat | wc -c; } < data"
    assert caller.out(script) == f"1500000\n{3 * MIB - 1500000}\n"


def test_endless_input_and_a_reader_that_leaves_both_end(caller):
    script = "yes | tool 'echo unread'; yes | tool 'head -n 1'; yes | tool cat | head -n 1"
    assert caller.out(script + '; echo "${PIPESTATUS[1]}"') == "unread\ny\ny\n141\n"
    assert caller.out("tool 'yes >&2' 2>&1 | head -n 1") == "y\n"


def test_a_tool_answers_each_line_before_the_input_ends(caller):
    running = caller.start("cat")
    for line in b"one\n", b"two\n":
        running.write(line)
        assert running.process.stdout.readline() == line
    running.process.stdin.close()
    assert running.wait() == 0


def test_a_terminal_or_no_input_gives_the_null_device(caller):
    probe = "tool 'test -c /dev/stdin && ! test -t 0 && wc -c'"
    ours, terminal = pty.openpty()
    assert caller.out(f"{probe}; {probe} <&-; {probe} < /dev/null; {probe} 0> unreadable", stdin=terminal) == "0\n" * 4
    os.close(ours)
    os.close(terminal)


def test_input_that_cannot_be_read_is_not_taken_for_none(machine, caller):
    done = caller.sh("""tool 'trap "" TERM; cat && touch whole' < .""")
    assert done.returncode == 125 and "cannot read the input: Is a directory" in done.stderr
    assert not (machine.root / "whole").exists()


# It outlives SIGTERM, so it would act on an end of its input that came before SIGKILL.
STUBBORN = "trap '' TERM; read x; touch begun; cat; touch whole"


def kill_in_the_middle(machine, running, victim):
    running.write(b"first\n")
    wait_for_file(machine.root / "begun")
    victim.kill()
    running.wait()
    wait_until(lambda: not with_marker(str(machine.root / "marker")), "the tool to be ended")
    assert not (machine.root / "whole").exists()


def test_a_caller_that_is_killed_gives_no_end_of_input(machine, caller):
    running = caller.start(f"{STUBBORN} # {machine.root}/marker")
    kill_in_the_middle(machine, running, running.process)


def test_a_relay_that_is_killed_gives_no_end_of_input(machine):
    with relay(machine) as (process, path):
        running = shim_of(machine, path).start(f"{STUBBORN} # {machine.root}/marker")
        kill_in_the_middle(machine, running, process)
    assert running.wait() == 125


def test_a_sandboxed_command_cannot_write_to_the_input_of_exec(machine):
    machine.configure("sandbox", enabled=True)
    caller = Caller(machine, [str(SONBAL), "exec", "--", "sh", "-c"], {})
    outside = put(machine.home / "outside", "kept\n")
    attempt = "{ tool 'read x; echo $x; echo added >> /dev/stdin'; cat; }"
    for script in f"{attempt} < {outside}", f"cat {outside} | {attempt}":
        assert set(caller.out(script).split()) == {"kept"}
    assert outside.read_text() == "kept\n"


@pytest.mark.parametrize("verb, expected", [("approve", b"got a\nb\n"), ("deny", b"a\nb\n")])
def test_input_waits_for_an_approval(machine, verb, expected):
    with relay(machine) as (_, path):
        caller = shim_of(machine, path, "--ask")
        script = f"{caller.command[0]} 'read x; echo got $x'; cat"
        running = machine.serve(launcher=["sh", "-c", script], env=caller.environment)
        question = await_question(machine)
        running.write(b"a\nb\n")
        running.process.stdin.close()
        succeeds(machine, verb, question["id"])
        assert (running.process.stdout.read(), running.wait()) == (expected, 0)


def test_long_output_arrives_whole_and_masked_on_both_streams(machine):
    machine.environment["TOOL_TOKEN"] = CANARY
    # Each line has 1,021 bytes, so the value meets the edges of the pieces at many places.
    line, count = "x" * 1007, 20_000
    script = f'yes "{line}$TOOL_TOKEN" | head -n {count} | tee /dev/stderr'
    with relay(machine) as (_, path):
        caller = shim_of(machine, path, "--pass-env", "TOOL_TOKEN")
        done = caller.sh(f"tool {shlex.quote(script)}")
    whole = f"{line}[masked]\n" * count
    assert (done.returncode, done.stdout == whole, done.stderr == whole) == (0, True, True)


def test_a_reader_that_stalls_holds_the_tool_back_and_loses_nothing(machine, shim):
    script = f"""import os, select
os.set_blocking(1, False)
sent = 0
while sent < {64 * MIB} and select.select([], [1], [], 0.2)[1]:
    sent += os.write(1, bytes(65536))
open("sent", "w").write(str(sent))"""
    put(machine.root / "flood.py", script)
    running = shim.start("python3 flood.py")
    await_event(machine, "host_call", exit_code=0)
    sent = int((machine.root / "sent").read_text())
    assert sent < 4 * MIB and len(running.process.stdout.read()) == sent and running.wait() == 0


def test_a_tool_that_does_not_read_holds_its_caller_back(machine, shim):
    running = shim.start("head -c 2000000 > /dev/null; touch begun; exec sleep 600")
    pipe, sent = running.process.stdin.fileno(), 0
    os.set_blocking(pipe, False)
    while sent < 64 * MIB and select.select([], [pipe], [], 0.2 if sent > 2000000 else 20)[1]:
        sent += os.write(pipe, bytes(65536))
    wait_for_file(machine.root / "begun")
    running.process.kill()
    running.wait()
    assert sent < 2000000 + MIB


def frame(kind, payload):
    return kind + struct.pack(">I", len(payload)) + payload


def test_a_shim_that_waits_for_the_rest_of_a_frame_does_not_stop_its_reader(machine):
    """The reader may be the server, which is also the one that must send the rest."""
    (machine.folder / "tool").symlink_to(SONBAL)
    path = str(machine.folder / "socket")
    options = machine.options(env={"SONBAL_RELAY": path}, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    with socket.create_server(path, family=socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        with subprocess.Popen([machine.folder / "tool"], **options) as tool, listener.accept()[0] as line:
            frames = frame(b"o", bytes(40000)) + frame(b"x", b"\0")
            line.sendall(frames[:20005])
            assert select.select([tool.stdout], [], [], 20)[0]
            wait_until(lambda: state(tool.pid) == "S", "the shim to wait")
            first = pool.submit(os.read, tool.stdout.fileno(), 65536).result(timeout=10)
            line.sendall(frames[20005:])
            assert first + tool.stdout.read() == bytes(40000) and tool.wait() == 0


def raw_call(machine, shim, version, script):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(20)
    client.connect(shim.environment["SONBAL_RELAY"])
    client.sendall(frame(b"c", f"{version}\0tool\0{machine.root}\0.\0{script}\0".encode()))
    return client


def test_a_shim_of_the_first_release_is_told_why_nothing_ran(machine, shim):
    with raw_call(machine, shim, 1, "touch ran") as client, client.makefile("rb") as stream:
        answer = stream.read()
    assert b"same release of Sonbal" in answer and answer.endswith(frame(b"x", bytes([126])))
    assert not (machine.root / "ran").exists()


def test_a_caller_that_sends_too_far_ahead_loses_its_call(machine, shim):
    with raw_call(machine, shim, 2, "exec sleep 600") as client, client.makefile("rb") as stream:
        client.sendall(frame(b"b", b"\1"))
        started = frame(b"t", b"") + frame(b"d", bytes(8))
        assert stream.read(len(started)) == started
        with pytest.raises(ConnectionError):
            client.sendall(frame(b"i", bytes(65536)) * 64)
    await_event(machine, "host_call", status="cancelled")


def test_a_large_environment_is_sent_and_reaches_no_log(machine):
    with relay(machine) as (process, path):
        caller = shim_of(machine, path)
        caller.environment.update({f"LARGE{number}": CANARY * 8000 for number in range(5)})
        assert caller.out("tool 'echo ran$LARGE0'") == "ran\n"
        process.terminate()
        assert CANARY not in process.stderr.read()
    assert len(events(machine, "host_call")) == 1
    assert not any(CANARY.encode() in each.read_bytes() for each in machine.state.rglob("*") if each.is_file())
