"""A command inherits nothing from the server that it was not given."""

import fcntl
import os
import pty
import resource
import shutil
import signal
import subprocess
import termios

import pytest

from support.machine import PREFIX, SONBAL
from support.processes import descriptor_count, wait_until

# A count right after an answer can include that run's pipes and the event log. A leak in each of
# this many rounds is more than those.
LEAK_ROUNDS = 8

SECRET = "only-the-server-knows"


def variables(server):
    return dict(line.split("=", 1) for line in server.run("env", "-0").out.split("\0")[:-1])


def test_the_environment_is_the_minimal_one(each_user):
    server = each_user.ready(env={"API_KEY": SECRET, "PATH": "/secret:/usr/bin", "LANG": "C"})
    user = server.run("id", "-un").out.strip()
    assert variables(server) == {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "HOME": str(each_user.home),
        "USER": user,
        "LOGNAME": user,
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
    }


def test_the_server_works_with_an_empty_environment(each_user):
    server = each_user.ready("--config-dir", each_user.config, launcher=("env", "-i", SONBAL))
    user, home = server.sh('getent passwd "$(id -u)" | cut -d: -f1,6').out.strip().split(":")
    found = variables(server)
    assert (found["USER"], found["HOME"]) == (user, home)


def test_a_command_has_only_its_three_descriptors(each_user):
    with open(os.devnull) as extra, os.fdopen(fcntl.fcntl(extra, fcntl.F_DUPFD, 200)) as high:
        server = each_user.ready(pass_fds=[extra.fileno(), high.fileno()])
    server.start("sleep", "100", stdin="another command's pipe")
    for stdin in None, "text":
        assert server.sh("ls /proc/$$/fd; :", stdin=stdin).out.split() == ["0", "1", "2"]


def test_a_command_cannot_look_into_the_server_or_its_keeper(unprivileged):
    server = unprivileged.ready(env={"API_KEY": SECRET})
    for look in "cat /proc/{}/environ", "readlink -v /proc/{}/fd/0", ": < /proc/{}/mem":
        assert server.sh(look.format("$$"))["exit_code"] == 0
        for pid in server.pid, "$PPID":
            result = server.sh(look.format(pid))
            assert result.out == "" and "Permission denied" in result.err


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_keeper_holds_none_of_the_servers_variables(machine):
    result = machine.ready(env={"API_KEY": SECRET}).sh("cat /proc/$PPID/environ")
    assert (result["exit_code"], result.out) == (0, "")


def test_signals_are_neither_ignored_nor_blocked(machine):
    def spoil_signals():
        for number in signal.SIGPIPE, signal.SIGQUIT, signal.SIGCHLD:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGCHLD, signal.SIGTERM])

    server = machine.ready(preexec_fn=spoil_signals)
    masks = server.run("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status").out.split()[1::2]
    assert [int(mask, 16) for mask in masks] == [0, 0]


def test_the_servers_terminal_is_out_of_reach(machine):
    master, terminal = pty.openpty()
    server = machine.ready(
        start_new_session=True, preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    )
    try:
        assert os.tcgetpgrp(master) == server.pid
        result = server.run("cat", "/dev/tty")
        assert (result["status"], result["exit_code"]) == ("exited", 1)
    finally:
        server.close()
        os.close(terminal)
        os.close(master)


def test_every_slot_works_under_a_low_soft_limit_and_commands_inherit_that_limit(machine):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    machine.configure("sonbal", max_work_slots=32)
    server = machine.ready(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard)))
    assert {server.start("sleep", "100")["status"] for _ in range(31)} == {"running"}
    assert server.sh("ulimit -n").out == "64\n"


def test_running_out_of_descriptors_is_an_error_that_passes(machine):
    server = machine.ready(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)))
    jobs = [server.start("sleep", "100") for _ in range(16)]
    jobs[-1].assert_error("execution_failed", "open files")
    for job in jobs[:2]:
        server.cancel(job)
        server.finish(job)
    assert server.run("true")["exit_code"] == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_no_outcome_leaks_a_descriptor(server):
    server.run("true")
    before = descriptor_count(server.pid)
    for _ in range(LEAK_ROUNDS):
        server.run("true", stdin="x" * 100_000)
        server.run("no-such-program", stdin="x")
        server.run("true", cwd="..")
        server.run("sleep", "100", timeout_ms=1)
        server.read("missing")
        server.sh("kill -KILL $PPID; sleep 100")
        server.finish(server.start("true"))
    wait_until(lambda: descriptor_count(server.pid) <= before, "descriptors to be closed")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_reads_leave_no_descriptor_in_the_keeper(machine, server):
    (machine.root / "file").write_text("text")
    keeper = int(server.sh("echo $PPID").out)
    before = descriptor_count(keeper)
    for _ in range(LEAK_ROUNDS):
        for path in "file", "missing", ".", "../outside":
            server.read(path)
        server.read("file", offset=5)
    wait_until(lambda: descriptor_count(keeper) <= before, "descriptors to be closed")


def test_keepers_are_the_running_image_after_an_upgrade_replaced_the_file(machine):
    prefix = machine.folder / "moved"
    for part in "bin", "lib":
        shutil.copytree(PREFIX / part, prefix / part, symlinks=True)
    server = machine.ready(launcher=(prefix / "bin/sonbal",))
    (prefix / "bin/sonbal").unlink()
    shutil.copy("/bin/false", prefix / "bin/sonbal")
    server.start("sleep", "100")
    assert server.sh("echo new keeper").out == "new keeper\n"


def test_it_does_not_start_with_the_proc_of_another_pid_namespace(machine):
    # The numbers that it listed there would name other processes when it signalled them.
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs user namespaces")
    server = machine.serve(launcher=[*unshare, SONBAL], stdin=subprocess.DEVNULL)
    assert server.wait() == 1 and "/proc" in server.log
