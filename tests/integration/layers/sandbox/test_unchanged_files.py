"""A command needs no worker thread while its policy files are unchanged, and misses no change."""

import fcntl
import os
import shutil

import pytest

from support.host_tools import grant
from support.processes import read_proc, wait_until
from support.project import serving, write_rules
from support.sandbox import CANARY, git, passes, project_file, put, rule, sandboxed


def worker_wakeups(server):
    tasks = set(os.listdir(f"/proc/{server.pid}/task")) - {str(server.pid)}
    names = {task: read_proc(server.pid, f"task/{task}/wchan") for task in tasks}
    workers = [task for task, name in names.items() if b"futex" in name or name == b"0"]
    assert workers
    return {task: read_proc(server.pid, f"task/{task}/status").split(b"voluntary")[1] for task in workers}


def settle(server):
    """Returns once a command has run without waking a worker thread."""

    def is_quiet():
        before = worker_wakeups(server)
        assert server.sh("true")["exit_code"] == 0
        return worker_wakeups(server) == before

    wait_until(is_quiet, "a command that wakes no worker thread")


def rewrite(path, old, new):
    """Keeps the inode, the size and the modification time."""
    status = path.stat()
    text = path.read_text()
    assert old in text and len(old) == len(new)
    with open(path, "r+") as file:
        file.write(text.replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture
def checkout(machine):
    git(machine, "init", "-q")
    put(machine.root / "one")
    put(machine.root / "two")
    machine.configure("sonbal", event_log=False)
    return machine


@pytest.mark.parametrize("place", ["project", "global", "linked"])
def test_a_policy_that_is_rewritten_in_place_binds_the_next_command(checkout, place):
    hide = rule("fs_read", "deny", checkout.root / "one")
    server = sandboxed(checkout, *([] if place == "project" else [hide]))
    file = project_file(checkout.root, rules=[hide]) if place == "project" else checkout.config / "sandbox.json"
    if place == "linked":
        target = file.rename(checkout.home / "dotfile")
        file.symlink_to(target)
    settle(server)
    for old, new in ("one", "two"), ("two", "one"):
        rewrite(file, f'/{old}"', f'/{new}"')
        assert CANARY not in passes(server, f"cat {new} || true")
        assert CANARY in passes(server, f"cat {old}")


def test_a_new_policy_file_binds_the_next_command(checkout):
    server = sandboxed(checkout)
    settle(server)
    project_file(checkout.root, rules=[rule("fs_read", "deny", "one")])
    assert passes(server, "cat one || true; echo ran") == "ran\n"


def test_shims_follow_the_projects_programs_and_the_grants(checkout):
    grant(checkout, "cloud", "echo host")
    write_rules(checkout, ["sh"])
    server = serving(checkout)
    own = put(checkout.root / "node_modules/.bin/cloud", "#!/bin/sh\necho own\n")
    settle(server)
    own.chmod(0o755)
    assert passes(server, "ls /run/sonbal/host/bin | grep -c cloud || true") == "0\n"
    settle(server)
    own.unlink()
    assert passes(server, "cloud") == "host\n"
    settle(server)
    rewrite(checkout.state / "grants.json", '"cloud"', '"storm"')
    assert passes(server, "storm") == "host\n"
    settle(server)
    shutil.rmtree(checkout.state / "servers")
    assert passes(server, "storm") == "host\n"


def test_a_command_is_recorded_once_the_repository_has_gone(checkout):
    server = sandboxed(checkout)
    settle(server)
    assert not (checkout.state / "repositories").exists()
    shutil.rmtree(checkout.root / ".git")
    passes(server, "true")
    assert list((checkout.state / "repositories").iterdir())


def test_a_locked_record_does_not_take_the_worker_threads(machine):
    server = sandboxed(machine)
    passes(server, "true")
    [record] = (machine.state / "repositories").iterdir()
    with open(record) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        calls = [server.begin_run("true") for _ in range(6)]
        wait_until(lambda: server.slots_used() == len(calls), "the commands")
        # A changed policy has to be read on a worker thread.
        project_file(machine.root)
        assert CANARY in server.read(put(machine.root / "file").name).text
    assert all(server.result(call)["exit_code"] == 0 for call in calls)
