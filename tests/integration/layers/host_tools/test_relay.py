"""A box on another machine, played by a folder and an sshd on loopback."""

import random
import socket
import struct
import subprocess
from contextlib import closing

import pytest

from support.events import await_event
from support.github import HOST, GitHub
from support.host_tools import grant, relay, succeeds
from support.machine import SONBAL
from support.sandbox import CANARY, git, put
from support.sshd import sshd


@pytest.fixture
def box(machine):
    """The box's copy of the project, beside a folder of shims."""
    folder = machine.folder / "box"
    (folder / "bin").mkdir(parents=True)
    (folder / "copy/sub").mkdir(parents=True)
    for name in "deploy", "gh", "sonbal":
        (folder / "bin" / name).symlink_to(SONBAL)
    git(machine, "init", "-q", "-b", "on-the-box", folder / "copy")
    return folder / "copy"


def on_box(box, path, script):
    environment = {"PATH": f"{box.parent}/bin:/usr/bin:/bin", "SONBAL_RELAY": str(path)}
    options = {"cwd": box, "env": environment, "capture_output": True, "text": True}
    return subprocess.run(["sh", "-c", script], timeout=60, **options)


@pytest.fixture
def ssh(machine, box):
    """Runs a script on the box, with a socket of the host's forwarded to it."""

    def run(path, script):
        there = box.parent / "forwarded"
        script = f"cd {box}; export SONBAL_RELAY={there} PATH={box.parent}/bin:$PATH; {script}"
        forward = ["-p", str(daemon.port), "-R", f"{there}:{path}", "-oExitOnForwardFailure=yes"]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 60}
        return subprocess.run([*daemon.ssh, *forward, daemon.target, script], env=machine.environment, **options)

    with sshd(machine, box.parent) as daemon:
        yield run


def test_a_box_uses_the_hosts_tools_through_ssh(machine, box, ssh):
    (machine.root / "sub").mkdir()
    put(machine.home / ".login")
    grant(machine, "deploy", "touch ran; pwd; wc -c < ~/.login; exit 4")
    git(machine, "remote", "add", "origin", f"https://{HOST}/octo/app.git", cwd=box)
    put(box / "body", "written on the box")
    with closing(GitHub(machine)) as github, relay(machine, "--agent", "far") as (process, path):
        assert path.stat().st_mode & 0o777 == 0o600
        script = "gh pr view --json title -q .title; gh api markdown --silent --input body; cd sub; deploy"
        done = ssh(path, script)
        assert done.stdout == f"Work on on-the-box\n{machine.root}/sub\n{len(CANARY)}\n", done.stderr
        assert done.returncode == 4 and "written on the box" in github.sent()
        await_event(machine, "host_call", agent="far", exit_code=4)
    assert process.returncode == 0 and not path.exists()

    done = ssh(path, "deploy")
    assert done.returncode == 126 and "the relay is off" in done.stderr
    assert not (machine.root / "ran").exists()


def test_a_shim_with_no_relay_says_so(box):
    for path in "", box / "missing":
        done = on_box(box, path, "deploy")
        assert done.returncode == 126 and "the relay is off" in done.stderr


def test_input_and_output_cross_ssh_whole(machine, ssh):
    grant(machine, "deploy", 'exec "$@"')
    script = """seq 500000 | deploy cat | cksum; seq 500000 | cksum; yes | deploy head -n 1
        seq 2 | while read n; do deploy echo $n; done"""
    with relay(machine) as (_, path):
        done = ssh(path, script)
    through, plain, *rest = done.stdout.splitlines()
    assert (done.returncode, through, rest) == (0, plain, ["y", "1", "2"]), done.stderr


def test_a_socket_that_an_earlier_ssh_left_is_named_as_the_cause(box):
    with socket.socket(socket.AF_UNIX) as left:
        left.bind(str(box / "left"))
    done = on_box(box, box / "left", "deploy")
    assert done.returncode == 126 and "remove it, and connect again" in done.stderr


def test_a_box_follows_grants_and_stays_in_the_project(machine, box):
    (machine.root / "sub").symlink_to(machine.home)
    with relay(machine) as (process, path):
        assert "not granted" in on_box(box, path, "deploy").stderr
        grant(machine, "deploy", "pwd")
        assert f"server {process.pid} of relay" in succeeds(machine, "tools", "add", "deploy")
        assert "deploy" in on_box(box, path, "sonbal tools list").stdout
        assert on_box(box, path, "cd sub; SONBAL_RELAY_ROOT=. deploy").stdout == f"{machine.root}\n"
        done = on_box(box, path, "cd sub; deploy")
        assert done.returncode == 126 and "outside the workspace" in done.stderr
        succeeds(machine, "release", "--yes")
        assert process.wait(timeout=20) == 0


def test_a_relay_replaces_only_a_dead_socket(machine):
    with relay(machine) as (process, path):
        assert "already in use" in machine.sonbal("relay", "--socket", path).stderr
        process.kill()
    assert path.exists()
    with relay(machine):
        pass
    assert machine.sonbal("relay", "--socket", put(path, "mine")).returncode == 1
    assert path.read_text() == "mine"


def test_a_call_is_judged_when_it_runs_and_not_before_its_caller_is_ready(machine):
    def send(client, kind, *words):
        payload = b"".join(word + b"\0" for word in (b"2", *words))
        client.connect(str(path))
        client.sendall(kind + struct.pack(">I", len(payload)) + payload)

    def receive(stream):
        kind, length = struct.unpack(">cI", stream.read(5))
        return kind, stream.read(length)

    with relay(machine) as (_, path), socket.socket(socket.AF_UNIX) as first:
        send(first, b"c", b"gh", b"/", b".", b"--version")
        first.sendall(b"b\0\0\0\1\0")
        with first.makefile("rb") as stream, socket.socket(socket.AF_UNIX) as second:
            assert receive(stream)[0] == b"t"
            ticket = receive(stream)[1].partition(b"\0")[0]
            succeeds(machine, "tools", "add", "gh", "--deny", "^")
            send(second, b"n", ticket)
            assert b"deny pattern" in receive(stream)[1]
            assert receive(stream) == (b"x", bytes([126]))


def test_malformed_requests_run_nothing_and_the_relay_goes_on(machine, box):
    grant(machine, "deploy", "echo ran >> count")
    dice = random.Random(8)
    payloads = [b"", b"2", b"3\0deploy\0/\0.\0", b"2\0deploy\0", b"2\0deploy\0/\0.", b"2\0" + b"\0" * 5000]
    frames = [kind + struct.pack(">I", len(each)) + each for each in payloads for kind in (b"c", b"n", b"R")]
    frames += [b"c\xff\xff\xff\xff", b"c\0", *(dice.randbytes(dice.randrange(40)) for _ in range(50))]
    with relay(machine) as (process, path):
        for frame in frames:
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(path))
                client.sendall(frame)
                client.shutdown(socket.SHUT_WR)
                while client.recv(4096):
                    pass
        assert on_box(box, path, "deploy").returncode == 0
    assert process.returncode == 0 and (machine.root / "count").read_text() == "ran\n"
