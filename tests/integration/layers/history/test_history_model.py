"""Seeded runs of random changes, undos and kills, checked against saved copies of the tree."""

import os
import random
import shlex
import signal
import subprocess
import time

import pytest
from support.history import recorder, run, snapshot, steps, undo
from support.machine import FULL, SONBAL
from support.processes import children, wait_until
from support.project import locked, serving, write
from support.sandbox import put

NAMES = ["a", "b", "c d", "é"]
SEEDS = range(30 if FULL else 1)


def random_path(chance):
    return "/".join(chance.choices(NAMES, k=chance.choice([1, 1, 2, 2, 3])))


def random_script(chance):
    """It follows no link, since each link dangles."""
    lines = []
    for _ in range(chance.randint(1, 4)):
        path, other = (shlex.quote(random_path(chance)) for _ in range(2))
        lines.append(chance.choice([
            f"mkdir -p \"$(dirname {path})\"; seq {chance.randint(0, 50)} > {path}",
            f"echo {chance.random()} >> {path}",
            f"mkdir -p {path}",
            f"rm -rf {path}",
            f"mv -T {path} {other}",
            f"cp -aT {path} {other}",
            f"rm -rf {path}; ln -s /nowhere/{chance.randint(0, 3)} {path}",
            f"chmod {chance.choice([700, 750, 755])} {path}",
        ]))
    return "set +e\n" + "\n".join(lines) + "\ntrue"


def changed(first, second):
    return {path for path in first.keys() | second.keys() if first.get(path) != second.get(path)}


def above(path):
    return [path[:index] for index, letter in enumerate(path) if letter == "/"]


class Model:
    """For each step, the tree before and after it."""

    def __init__(self, machine):
        self.machine, self.tree, self.steps, self.sources = machine, snapshot(machine.root), [], []

    def note(self, source):
        tree = snapshot(self.machine.root)
        if tree != self.tree:
            self.steps.append((self.tree, tree))
            self.sources.append(source)
        self.tree = tree

    def undo_one(self, number, attempt):
        """`attempt` returns whether the undo was carried out."""
        before, after = self.steps[number - 1]
        old, paths = self.tree, changed(before, after)
        is_clean = old == after
        has_conflict = any(old.get(path) not in (None, before.get(path), after.get(path)) and old[path][1] is not None
                           for path in paths)
        done = attempt()
        self.note("undo")
        assert done or (not is_clean and self.tree == old)
        assert not (done and has_conflict)
        assert not is_clean or self.tree == before
        assert changed(old, self.tree) <= paths | {folder for path in paths for folder in above(path)}
        for path in paths if done else ():
            holds_others = path not in before and any(path in above(other) for other in self.tree)
            assert self.tree.get(path) == before.get(path) or holds_others


@pytest.mark.soak
@pytest.mark.parametrize("seed", SEEDS)
def test_random_changes_and_undos_agree_with_saved_copies(machine, seed):
    chance = random.Random(seed)
    server = locked(machine)
    run(server, "true")
    model = Model(machine)
    for _ in range(200 if FULL else 50):
        action = chance.choice(["command"] * 5 + ["outside", "outside", "tool", "undo", "undo_changes", "since"])
        number = max(1, len(model.steps) - int(chance.expovariate(0.4)))
        if action == "command" or not model.steps:
            run(server, random_script(chance))
            model.note("run_process")
        elif action == "outside":
            subprocess.run(["sh", "-c", random_script(chance)], cwd=machine.root, stderr=subprocess.DEVNULL, check=True)
            run(server, "true")
            model.note("outside")
        elif action == "tool":
            write(server, random_path(chance), str(chance.random()))
            model.note("write_file")
        elif action == "since":
            undo(machine, "--since", number)
            model.note("undo")
            assert model.tree == model.steps[number - 1][0]
        elif action == "undo_changes" and model.sources[number - 1] in ("run_process", "write_file"):
            model.undo_one(number, lambda: not server.call("undo_changes", step=number).is_error)
        else:
            model.undo_one(number, lambda: machine.sonbal("undo", str(number)).returncode == 0)
    listed = steps(machine)
    assert [step["source"] for step in listed] == model.sources
    for step, (before, after) in zip(listed, model.steps):
        paths = {*step["added"], *step["changed"], *step["removed"]}
        assert paths <= changed(before, after) <= paths | {folder for path in paths for folder in above(path)}
    undo(machine, "--since", 1)
    assert snapshot(machine.root) == model.steps[0][0]


def fill(root):
    for number in range(240):
        put(root / f"{number % 8}/{number % 3}/{number}", str(number))
    (root / "0/0").chmod(0o500)


SPOIL = "chmod -R u+w [0-7]; rm -rf [0-3]; touch 0; for f in [4-5]/*/*; do echo x >> $f; done; mv 6 moved"


@pytest.mark.soak
@pytest.mark.parametrize("seed", SEEDS)
def test_an_undo_that_is_killed_at_a_random_moment_can_be_finished(machine, seed):
    chance = random.Random(seed)
    fill(machine.root)
    before = snapshot(machine.root)
    run(locked(machine), SPOIL)
    after = snapshot(machine.root)
    # Each of these shows that the undo has come to a later part of its work.
    signs = [lambda: True, lambda: not (machine.root / "moved").exists(), (machine.root / "2").exists]
    for sign in chance.sample(signs, 3):
        with subprocess.Popen([SONBAL, "undo"], **machine.options(stdout=subprocess.DEVNULL)) as process:
            while process.poll() is None and not sign():
                time.sleep(0.0002)
            time.sleep(chance.expovariate(500))
            process.kill()
    undo(machine)
    assert snapshot(machine.root) == before
    undo(machine, "--since", 2)
    assert snapshot(machine.root) == after


@pytest.mark.soak
@pytest.mark.parametrize("seed", SEEDS)
def test_a_recorder_that_is_killed_at_a_random_moment_loses_nothing(machine, seed):
    chance = random.Random(seed)
    fill(machine.root)
    before = snapshot(machine.root)
    server = locked(machine)
    for script in SPOIL, "rm -rf 7", "cp -r 4 copy", "rm -rf *":
        run(server, "true")
        helper = recorder(server)
        call = server.begin_call("run_process", argv=["sh", "-c", script])
        time.sleep(chance.expovariate(100))
        os.kill(helper, signal.SIGKILL)
        if chance.random() < 0.3:
            server.process.kill()
            server.wait()
            server = serving(machine)
        else:
            server.result(call)
            wait_until(lambda: helper not in children(server.pid), "the recorder to be reaped")
    undo(machine, "--since", 1)
    assert snapshot(machine.root) == before
