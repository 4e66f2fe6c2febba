"""Real shortages of descriptors, processes, disk and memory, from nothing up to enough."""

import contextlib
import itertools
import os
import re
import resource
import signal
import subprocess

import pytest
from support.faults import Exited, Family, ask, is_clear
from support.machine import SANITIZED, SONBAL
from support.processes import memory_kib
from support.project import write_rules
from support.trees import Tree
from support.web import listen

pytestmark = [
    pytest.mark.skipif(os.geteuid() != 0, reason="needs root"),
    pytest.mark.skipif(SANITIZED, reason="the sanitizers give up first"),
]
both = pytest.mark.parametrize("locked", [False, True], ids=["plain", "sandboxed"])


def complaint(machine, locked, launcher, **options):
    """Returns what a server says instead of running a command, or None if it runs."""
    if locked and not (machine.root / ".sonbal").exists():
        write_rules(machine)
    family = Family(machine, *["run"] * locked, launcher=[*launcher, SONBAL], **options)
    server = family.server
    try:
        root = str(machine.root)
        rotated = ask(server, "rotate_workspace_token", root=root)
        if "operation_id" in rotated:
            rotated = ask(server, "rotate_workspace_token", root=root, operation_id=rotated["operation_id"])
        if "message" in rotated:
            return rotated["message"]
        token = rotated["workspace_token"]
        result = ask(server, "run_process", workspace_token=token, argv=["echo", "ran"])
        assert ask(server, "ping")["slots"]["used"] == 0
        if result.get("exit_code") == 0:
            assert result["stdout"]["data"] == "ran\n"
            return None
        return result["message"]
    except Exited:
        assert server.wait() == 1, (launcher, server.log)
        return server.log
    finally:
        family.close()


def check_until_enough(attempt, least, cause):
    for amount in itertools.count(least):
        said = attempt(amount)
        if said is None:
            assert amount > least
            return
        assert is_clear(said) and re.search(cause, said), (amount, said)


@both
def test_too_few_descriptors(machine, locked):
    # With fewer than four, the system's loader cannot start any program.
    cause = "open files|Error 24"  # The second is from the loader, about bubblewrap.
    check_until_enough(lambda n: complaint(machine, locked, ["prlimit", f"--nofile={n}"]), 4, cause)


@both
def test_too_few_processes(machine, locked):
    # The limit counts all of a user's processes, so this one has no others.
    user = 1_000_000 + os.getpid()
    subprocess.run(["chown", "-R", f"{user}:{user}", machine.folder], check=True)

    def attempt(count):
        launcher = ["prlimit", f"--nproc={count}"]
        return complaint(machine, locked, launcher, user=user, group=user, extra_groups=[])

    check_until_enough(attempt, 1, "Resource temporarily unavailable|processes")


@pytest.mark.parametrize("option", ["nr_inodes", "nr_blocks"])
def test_too_little_disk_for_the_state_folder(machine, option):
    machine.state.mkdir()

    def attempt(amount):
        fill = "echo > $0/filler" if option == "nr_blocks" else ":"
        mount = f'mount -t tmpfs -o {option}={amount},mode=700 none $0 && {fill} && exec "$@"'
        return complaint(machine, True, ["unshare", "-m", "sh", "-c", mount, machine.state])

    check_until_enough(attempt, 1, "No space")


@pytest.mark.parametrize("spare_mib", [0, 20])
@pytest.mark.parametrize("connector", ["stdio", "http"])
def test_out_of_memory_is_said_and_leaves_nothing(machine, connector, spare_mib):
    # Otherwise a thread's arena has reserved more than enough before the limit is set.
    machine.environment["MALLOC_ARENA_MAX"] = "1"
    if connector == "http":
        web = listen(machine)
        server, client = web.server, web.client(root=machine.root)
    else:
        server = client = machine.ready()
    tree = Tree(machine, "double_fork")
    client.start(*tree.argv)
    tree.wait_ready()
    limit = (memory_kib(server.pid, "VmSize") + spare_mib * 1024) * 1024
    resource.prlimit(server.pid, resource.RLIMIT_AS, (limit, limit))
    with contextlib.suppress(ConnectionError):
        client.begin_run("cat", stdin="x" * 8_000_000)
    assert server.wait() == -signal.SIGABRT
    assert "sonbal: out of memory; " in server.log
    tree.wait_gone()
