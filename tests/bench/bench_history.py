"""Undo's checkpoints, beside a second git directory that snapshots the same tree."""

import os
import random
import statistics
import subprocess
import time
from contextlib import closing
from typing import Iterator

from bench_project import elapsed_ms, request
from bench_sandbox import time_true
from figures import Figure
from support.history import recorder, steps, store_bytes
from support.machine import Machine, Server
from support.processes import memory_kib
from support.project import locked, serving

SIZES = [1000, 100_000]
FILES_PER_FOLDER = 20
FILE_BYTES = 2700
CHANGES = 15
ROUNDS = 50
TURNS = 20
MIB = 1024 * 1024

TRUE = request("run_process", argv=["/bin/true"])
APPEND = request("run_process", argv=["sh", "-c", "echo line >> 0/0/0.c"])


def fill(machine: Machine, count: int) -> None:
    """Each file differs, and compresses about as well as source code."""
    chance = random.Random(count)
    words = [chance.randbytes(chance.randint(1, 5)).hex() for _ in range(2000)]
    lines = [" ".join(chance.choices(words, k=7)) + "\n" for _ in range(20000)]
    for number in range(count):
        folder = machine.root / f"{number // 1000}/{number // FILES_PER_FOLDER}"
        if number % FILES_PER_FOLDER == 0:
            folder.mkdir(parents=True)
        (folder / f"{number}.c").write_text("".join(chance.choices(lines, k=FILE_BYTES // 49)))
    os.sync()


def git_ms(machine: Machine) -> float:
    git = ["git", f"--git-dir={machine.folder}/shadow", f"--work-tree={machine.root}"]
    if not (machine.folder / "shadow").exists():
        subprocess.run([*git, "init", "-q"], check=True, **machine.options())
    began = time.perf_counter()
    for arguments in ["add", "-A"], ["write-tree"]:
        subprocess.run([*git, *arguments], check=True, stdout=subprocess.DEVNULL, **machine.options())
    return (time.perf_counter() - began) * 1000


def first_checkpoint(machine: Machine) -> tuple[Server, float]:
    """From the server's start to the answer to its first command, which waits for the checkpoint."""
    began = time.perf_counter()
    server = locked(machine)
    assert "not covered" not in server.call("run_process", argv=["/bin/true"]).text
    return server, (time.perf_counter() - began) * 1000


def step_ms(server: Server) -> float:
    """The next command cannot start before the step is recorded, so it is timed too."""
    return elapsed_ms(server, APPEND) + elapsed_ms(server, TRUE)


def tree(count: int) -> Iterator[Figure]:
    is_judged = count == SIZES[-1]
    with closing(Machine()) as machine:
        fill(machine, count)
        server, first = first_checkpoint(machine)
        os.sync()
        yield Figure(f"{count:,} files: the first checkpoint", first, "ms", git_ms(machine), 0.5 if is_judged else None)
        os.sync()
        times = [(step_ms(server), git_ms(machine)) for _ in range(CHANGES)]
        ours, theirs = (statistics.median(each) for each in zip(*times))
        yield Figure("A command that changes one file, its step, and the next command", ours, "ms", theirs,
                     0.05 if is_judged else None)
        assert len(steps(machine)) == CHANGES
        machine.configure("sonbal", history={"enabled": False})
        without = serving(machine)
        rounds = [(*time_true(server, TURNS), time_true(without, TURNS)[0]) for _ in range(ROUNDS)]
        gain = statistics.median(on - off for on, _, off in rounds)
        floor = statistics.median(floor for _, floor, _ in rounds)
        yield Figure("What a command that changes nothing gains, against the floor", gain, "ms", floor, 0.3)
        peak = memory_kib(recorder(server), "VmHWM") / 1024
        yield Figure("The recorder's peak memory", peak, "MiB", target=64)
        yield Figure("The store, against the files", store_bytes(machine) / MIB, "MiB", count * FILE_BYTES / MIB)


def measure() -> Iterator[Figure]:
    for count in SIZES:
        yield from tree(count)
