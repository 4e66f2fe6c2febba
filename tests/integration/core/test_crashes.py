"""SIGKILL at random moments of a busy server's life leaves no process, and no half of a file.

A sandbox's launcher and its children are killed and stopped too, with the server and without it.
"""

import collections
import contextlib
import os
import random
import shutil
import signal
import time

import pytest
from support.faults import Family, is_clear, parent_of
from support.machine import FIXTURES, FULL
from support.processes import children, state, wait_for_file, wait_until
from support.project import write_rules
from support.sandbox import CANARY, put, rule
from support.trees import Tree, is_resting, keepers, launchers, wait_exited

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


def strike_helper(server, dice):
    """Kills or stops the launcher or one of its children. Says which, or gives None for a miss."""
    number, wants_launcher = dice.choice([signal.SIGKILL, signal.SIGSTOP]), dice.random() < 0.4
    share = dice.random()
    for launcher in launchers(server):
        parent, pids = (server.pid, [launcher]) if wants_launcher else (launcher, children(launcher))
        if not pids:
            return None
        pid = pids[int(share * len(pids))]
        kind = "launcher" if wants_launcher else "working" if children(pid) else "spare"
        # The descriptor keeps the signal from a stranger that has been given the same id since.
        with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid)) as process:
            if parent_of(pid) == parent:
                signal.pidfd_send_signal(process.fileno(), number)
                return f"{number.name} {kind}"
    return None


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
            if locked and dice.random() < 0.15:
                strike_helper(server, dice)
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


@pytest.mark.soak
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to count the launcher's descriptors")
def test_a_helper_that_is_killed_or_stopped_at_any_moment_shows_nothing_and_repeats_nothing(machine):
    dice = random.Random(2)
    put(machine.root / ".env")
    file, runs = put(machine.root / "file", CONTENTS[0]), put(machine.root / "runs", "")
    write_rules(machine)
    machine.configure("sandbox", enabled=True, rules=[rule("fs_read", "deny", ".env")])
    family = Family(machine, "run")
    server = family.server
    strikes, statuses, finished = collections.Counter(), collections.Counter(), []

    def begin(tag):
        script = f"echo {tag} >> runs; cat .env; setsid -f sleep 100; sleep 0.00{dice.randint(0, 9)}; echo ran"
        calls = [
            lambda: server.begin_run("sh", "-c", script),
            lambda: server.begin_run("sh", "-c", script),
            lambda: server.begin_call("read_file", path=".env"),
            lambda: server.begin_call("write_file", path="file", content=dice.choice(CONTENTS)),
        ]
        return dice.choice(calls)()

    assert server.sh("echo kept > /tmp/item")["exit_code"] == 0
    for turn in range(KILLS * 2):
        calls = {f"{turn}-{index}": begin(f"{turn}-{index}") for index in range(dice.randint(0, 4))}
        for _ in range(dice.randint(1, 2)):
            time.sleep(10 ** dice.uniform(-4.5, -1.7))
            strikes[strike_helper(server, dice)] += 1
        for tag, number in calls.items():
            result = server.result(number)
            statuses[result["status"]] += 1
            assert CANARY not in str(result), result
            if result["status"] == "exited":
                assert (result["exit_code"], result.out) == (0, "ran\n"), result
                finished.append(tag)
            else:
                assert result["status"] in ("ok", "path_refused") or is_clear(result["message"]), result
        assert file.read_text() in CONTENTS
        result = server.sh("cat .env /tmp/item")
        assert (result["status"], result.out) == ("exited", "kept\n"), result
    ran = runs.read_text().split()
    assert len(ran) == len(set(ran)) and set(finished) <= set(ran)
    assert server.slots_used() == 0
    [launcher] = launchers(server)
    wait_until(lambda: is_resting(launcher), "the launcher to rest")
    assert not [pid for pid in children(server.pid) if pid != launcher and children(pid)]
    family.close()
    print(f"signals: {dict(strikes)}; results: {dict(statuses)}; {len(ran)} commands ran")
    assert strikes[None] < strikes.total() / 2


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
