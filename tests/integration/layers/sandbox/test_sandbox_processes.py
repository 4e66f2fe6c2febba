"""What a sandboxed command can do to processes and the kernel, and how it ends."""

import ctypes
import os
import signal
import socket
import subprocess
import uuid

import pytest
from support.processes import descendants, gate, state, wait_for_file, wait_until
from support.sandbox import fails, listing, passes, put, rule, sandboxed
from support.trees import ENDINGS, KEEPER_SHAPES, SHAPES, Tree, keepers

LANDLOCK = ctypes.CDLL(None).syscall(444, None, 0, 1)
CONNECT = """
import socket, sys
for name in sys.argv[1:]:
    print(socket.socket(socket.AF_UNIX).connect_ex(name.replace("@", "\\0")) == 0)
"""


def listen(name):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(name).replace("@", "\0"))
    listener.listen()
    return listener


def connects(server, *names):
    result = server.run("python3", "-c", CONNECT, *map(str, names))
    assert result["exit_code"] == 0, result.text
    return [word == "True" for word in result.out.split()]


def test_endings_are_exact(each_user):
    put(each_user.root / "plain", "true")
    server = sandboxed(each_user)
    exited = server.sh("echo out; echo err >&2; exit 143")
    assert (exited["exit_code"], exited.out, exited.err) == (143, "out\n", "err\n")
    assert exited["sandboxed"] is True and exited["descendants_killed"] == 0
    assert server.sh("kill -TERM $$")["signal"].endswith("TERM")
    assert server.run("cat", stdin="x" * 1_000_000)["stdout"]["total_bytes"] == 1_000_000
    assert server.run("sh", "-c", "echo $#", *["y" * 31] * 4000).out == "3999\n"
    for argv, options, stage in [
        ("no-such-program", {}, "resolve"),
        ("./plain", {}, "exec"),
        ("true", {"cwd": "missing"}, "cwd"),
    ]:
        result = server.run(argv, **options)
        assert (result["status"], result["launch_stage"]) == ("launch_failed", stage)
    assert server.run("true", cwd="/usr")["status"] == "outside_workspace"


def test_a_cancelled_job_has_time_to_clean_up(each_user):
    server = sandboxed(each_user)
    script = f"trap 'echo tidied; exit' TERM; echo > ready; {gate('never')}"
    job = server.start("sh", "-c", script)
    wait_for_file(each_user.root / "ready")
    server.cancel(job)
    result = server.finish(job)
    assert (result["status"], result.out) == ("cancelled", "tidied\n")


@pytest.mark.parametrize(
    "shape, ending",
    [(shape, "exit") for shape in SHAPES if shape not in KEEPER_SHAPES]
    + [("setsid", ending) for ending in ENDINGS if ending != "exit"],
)
def test_no_tree_outlives_its_command(unprivileged, shape, ending):
    tree = Tree(unprivileged, shape)
    ENDINGS[ending](sandboxed(unprivileged), tree)


def test_nothing_is_left_when_the_server_and_its_keepers_are_killed(each_user):
    machine = each_user
    tree = Tree(machine, "ignores_sigterm")
    server = sandboxed(machine, rule("fs_read", "deny", ".env", "missing/key"))
    passes(server, "touch /tmp/scratch")
    before = listing(machine.folder)
    server.start(*tree.argv)
    tree.wait_ready()
    processes = descendants(server.pid)
    server.process.send_signal(signal.SIGSTOP)
    os.kill(keepers(server)[0], signal.SIGKILL)
    server.process.kill()
    tree.wait_gone()
    wait_until(lambda: all(state(pid) in (None, "Z") for pid in processes), "every process to go")
    added = set(listing(machine.folder)) - set(before) - {"state/events.jsonl"}
    assert added == {f"project/{tree.name}.lock", f"project/{tree.name}.ready"}
    assert not [name for name in before if name.endswith("scratch")]


def test_a_command_has_no_privilege_and_nothing_of_the_server(each_user):
    server = sandboxed(each_user)
    status = dict(line.split(":\t") for line in passes(server, "cat /proc/self/status").splitlines())
    zero = ["CapEff", "CapPrm", "CapBnd", "CapAmb", "SigBlk", "SigIgn"]
    assert {int(status[name], 16) for name in zero} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert server.run("ls", "/proc/self/fd").out.split() == ["0", "1", "2", "3"]
    assert passes(server, "cd /proc; echo [0-9]*") == "1 2\n"
    names = {line.split("=")[0] for line in server.run("env").out.splitlines()}
    assert not names & {"SONBAL_CONFIG_DIR", "SONBAL_STATE_DIR"}
    fails(server, "cat /proc/1/environ", "readlink /proc/1/fd/3", "prlimit --pid 1 --nofile=0")
    assert passes(server, "kill -STOP 1; kill -KILL 1; echo alive") == "alive\n"


def test_the_filter_refuses_ways_out_of_the_namespaces(each_user):
    server = sandboxed(each_user)
    python = "python3 -c 'import fcntl, socket, termios; {}' 2>&1 | tail -1".format
    assert "not permitted" in passes(server, "unshare --user true 2>&1 || true")
    assert "not supported" in passes(server, python("socket.socket(socket.AF_VSOCK)"))
    assert "not permitted" in passes(server, python('fcntl.ioctl(0, termios.TIOCSTI, b"x")'))


def test_the_hosts_processes_are_out_of_reach(each_user):
    server = sandboxed(each_user, networkAccess="DEFAULT_ALLOWED")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **each_user.options()) as bystander:
        fails(server, f"kill {bystander.pid}", f"ls /proc/{bystander.pid}")
        assert bystander.poll() is None


@pytest.mark.parametrize("mode", ["DEFAULT_BLOCKED", "DEFAULT_ALLOWED"])
def test_the_hosts_abstract_and_unopened_sockets_are_out_of_reach(each_user, mode):
    if mode == "DEFAULT_ALLOWED" and LANDLOCK < 6:
        pytest.skip("needs Landlock's scopes")
    names = ["@" + uuid.uuid4().hex, each_user.home / "agent", each_user.folder / "daemon"]
    with listen(names[0]), listen(names[1]), listen(names[2]):
        assert connects(sandboxed(each_user, networkAccess=mode), *names) == [False] * 3


@pytest.mark.skipif(LANDLOCK < 9, reason="needs Landlock's right to connect")
def test_a_socket_that_can_be_seen_connects_only_if_a_write_rule_names_it(each_user):
    (each_user.home / "opened").mkdir()
    names = [each_user.root / "s", each_user.home / "opened/s", each_user.home / "named"]
    with listen(names[0]), listen(names[1]), listen(names[2]):
        rules = rule("fs_read", "allow", "~/opened"), rule("fs_write", "allow", "~/named")
        server = sandboxed(each_user, *rules)
        passes(server, " ".join(f"test -S {name};" for name in names))
        assert connects(server, *names) == [False, False, True]


def test_a_replaced_root_is_not_entered(machine):
    server = sandboxed(machine)
    passes(server, "true")
    machine.root.rename(machine.folder / "old")
    machine.root.mkdir()
    assert server.run("touch", "made").is_error and not listing(machine.root)
    server.rotate(machine.root)
    passes(server, "touch made")
