"""sonbal exec."""

import contextlib
import os
import random
import signal
import subprocess

import pytest

from support.faults import KEEPER, Point, Saboteur
from support.processes import gate
from support.trees import Tree


def test_output_and_the_exit_code_are_passed_on(each_user):
    done = each_user.sonbal("exec", "--", "sh", "-c", "echo out; echo err >&2; exit 7")
    assert (done.returncode, done.stdout, done.stderr) == (7, "out\n", "err\n")


def test_it_runs_as_a_clients_command_would(machine):
    machine.configure("sonbal", environment={"SET": "yes"})
    secret = {"API_KEY": "secret"}
    done = machine.sonbal("exec", "--", "env", env=secret)
    assert done.stdout == machine.ready(env=secret).run("env").out and "SET=yes" in done.stdout


def test_options_after_the_program_are_the_programs(machine):
    assert machine.sonbal("exec", "printf", "%s ", "--help", "--cwd").stdout == "--help --cwd "


def test_cwd_names_the_workspace_and_must_be_allowed(machine):
    assert machine.sonbal("exec", "--cwd", "../home", "--", "pwd").stdout == f"{machine.home}\n"
    machine.configure("sonbal", allowed_roots=[str(machine.root)])
    for folder in str(machine.home), "missing":
        done = machine.sonbal("exec", "--cwd", folder, "--", "pwd")
        assert (done.returncode, done.stdout) == (1, "") and folder in done.stderr


def test_failures_get_a_shells_statuses(machine):
    (machine.root / "plain").touch()
    missing = machine.sonbal("exec", "--", "no-such-program")
    assert missing.returncode == 127 and "no-such-program" in missing.stderr
    assert "/usr/local/bin:/usr/bin:/bin" in missing.stderr
    assert machine.sonbal("exec", "--", "./plain").returncode == 126
    assert machine.sonbal("exec", "--", "sh", "-c", "kill -USR1 $$").returncode == 128 + 10


def test_all_of_a_long_binary_output_is_passed_on(machine):
    data = random.Random(1).randbytes(5_000_000)
    (machine.root / "data").write_bytes(data)
    assert machine.sonbal("exec", "--", "cat", "data", text=False).stdout == data


def test_output_is_streamed_as_it_comes(machine):
    running = machine.serve("exec", "--", "sh", "-c", f"echo early; {gate('go')}")
    assert running.process.stdout.readline() == b"early\n"
    (machine.root / "go").touch()
    assert running.wait() == 0


def test_a_reader_that_leaves_ends_the_command(machine):
    running = machine.serve("exec", "--", "yes")
    running.process.stdout.readline()
    running.process.stdout.close()
    assert running.wait() == 128 + signal.SIGPIPE


def test_output_that_cannot_be_written_is_not_lost_in_silence(machine):
    with open("/dev/full", "w") as full:
        done = machine.sonbal("exec", "yes", capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode != 0 and done.stderr.count("No space left") == 1


def test_a_reader_that_stalls_does_not_make_it_deaf_to_signals(machine):
    running = machine.serve("exec", "--", "yes")
    running.process.stdout.readline()
    running.process.terminate()
    assert running.wait() == 128 + signal.SIGTERM


@pytest.mark.parametrize("number", [None, signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_nothing_outlives_it(machine, number):
    tree = Tree(machine, "double_fork")
    running = machine.serve("exec", "--", *tree.argv, stdin=subprocess.DEVNULL)
    tree.wait_ready()
    if number:
        running.process.send_signal(number)
    else:
        tree.file("exit").touch()
    assert running.wait() == (128 + number if number else 0)
    tree.assert_gone()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to look into the keeper")
def test_a_search_that_fails_is_not_taken_for_a_missing_program(machine):
    failing = Point(KEEPER, "newfstatat", 1, "/usr/bin/absent")
    with contextlib.closing(Saboteur(machine, "exec", "absent", target=failing)) as saboteur:
        assert saboteur.server.wait() == 126 and "Cannot allocate memory" in saboteur.server.log
