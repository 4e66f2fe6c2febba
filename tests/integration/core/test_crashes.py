"""SIGKILL at random moments of a busy server's life leaves no process, and no half of a file."""

import os
import random
import shutil
import signal
import time

import pytest
from support.faults import Family
from support.machine import FIXTURES, FULL
from support.processes import state, wait_for_file, wait_until
from support.project import write_rules
from support.sandbox import put
from support.trees import Tree, keepers, wait_exited

KILLS = 500 if FULL else 10
BATCH = 10
SHAPES = ["background", "setsid", "double_fork", "ignores_sigterm", "stopped"]
CONTENTS = [letter * 20000 for letter in "ab"]


def load(server, dice, name, locked):
    """Sends a call, and does not wait for its answer."""
    tree = ["./tree", dice.choice(SHAPES), name]
    token = {"workspace_token": server.token}
    calls = [
        lambda: server.begin_run("true"),
        lambda: server.begin_run("cat", stdin="x" * 5000),
        lambda: server.begin_run("setsid", "-f", "sleep", "100"),
        lambda: server.begin_run(*tree, timeout_ms=dice.randint(1, 30)),
        lambda: server.notify("notifications/cancelled", {"requestId": server.begin_run(*tree)}),
        lambda: server.begin_call("start_process", argv=tree, **token),
        lambda: server.begin_call("read_file", path="file", maximum_bytes=100, **token),
        lambda: server.begin_call("read_file", path="file", start_line=1, maximum_bytes=100, **token),
    ]
    if locked:
        calls.append(lambda: server.begin_call("write_file", path="file", content=dice.choice(CONTENTS)))
    dice.choice(calls)()


def crash(machine, dice, number, locked):
    family = Family(machine, *["run"] * locked)
    server = family.server
    # One in ten dies while it starts. Pauses are spread over orders of magnitude, as are the steps
    # of a launch on slow and fast machines.
    if dice.random() > 0.1:
        server.request("ping") if locked else server.rotate(machine.root)
        if dice.random() < 0.5:
            server.begin_run("./tree", dice.choice(SHAPES), f"names/{number}")
            wait_for_file(machine.root / f"names/{number}.ready")
        for index in range(dice.randint(1, 12)):
            load(server, dice, f"names/{number}-{index}", locked)
            time.sleep(10 ** dice.uniform(-5, -2))
    time.sleep(10 ** dice.uniform(-4, -1.3))
    server.process.kill()
    assert server.wait() == -signal.SIGKILL, server.log
    return family


@pytest.mark.soak
@pytest.mark.parametrize("locked", [False, True], ids=["plain", "sandboxed"])
def test_nothing_survives_a_kill_at_any_moment(machine, locked):
    dice = random.Random(1)
    shutil.copy(FIXTURES / "tree", machine.root)
    file = put(machine.root / "file", CONTENTS[0])
    (machine.root / "names").mkdir()
    if locked:
        write_rules(machine)
    for first in range(0, KILLS, BATCH):
        # Together, because a tree that ignores SIGTERM has a second's grace.
        families = [crash(machine, dice, first + index, locked) for index in range(BATCH)]
        for family in families:
            family.close()
        assert file.read_text() in CONTENTS
    trees = len(list(machine.root.glob("names/*.ready")))
    print(f"{KILLS} kills, and {trees} trees that had grown by then")
    assert trees >= KILLS / 5


def test_a_survivor_would_be_seen(machine):
    family = Family(machine)
    tree = Tree(machine, "double_fork")
    family.server.rotate(machine.root)
    family.server.start(*tree.argv)
    tree.wait_ready()
    # With both its owners killed, nobody is left to end a tree.
    family.server.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: state(family.server.pid) == "T", "the server to stop")
    [keeper] = keepers(family.server)
    os.kill(keeper, signal.SIGKILL)
    family.server.process.kill()
    family.server.wait()
    wait_exited([keeper])
    survived = not family.is_gone()
    tree.kill()
    family.close()
    assert survived
