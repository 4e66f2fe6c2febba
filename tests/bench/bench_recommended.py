"""The recommended mode as users get it: `init --shell`, with undo, limits, the log and kept output on."""

import os
from contextlib import closing
from typing import Iterator

from bench_sandbox import CONTENT, FILES_PER_FOLDER, PAUSE_MS, PAUSED_TURNS, TURNS, fill, request, time_true, timed
from bench_sandbox import writes_and_memory
from figures import Figure
from support.events import events
from support.machine import Machine
from support.project import command, init, report, serving
from support.sandbox import git, put

SMALL, LARGE = 1000, 100_000


def in_project_of(files: int) -> Iterator[Figure]:
    with closing(Machine()) as machine:
        for number in range(files // FILES_PER_FOLDER):
            fill(machine.root / f"src/{number // 100}/{number}", (f"{n}.c" for n in range(FILES_PER_FOLDER)))
        put(machine.root / "src/file", CONTENT)
        for words in "init", "add .", "commit -m Start":
            git(machine, *words.split())
        put(machine.root / ".env")
        init(machine, "--shell", "--yes")
        os.sync()
        server = serving(machine)
        assert "output_id" in command(server, "! cat .env && seq 100000 | tee numbers")
        read = request("read_file", path="src/file")
        for name, (ours, floor), target in [
            ("`/bin/true`, back to back", time_true(server, TURNS), 4),
            (f"`/bin/true`, {PAUSE_MS} ms apart", time_true(server, PAUSED_TURNS, f"-p{PAUSE_MS}"), 2.5),
            ("`read_file` of 4 KiB", timed(server, TURNS, read, '"next_offset":4096'), 1),
        ]:
            yield Figure(f"{name}, among {files:,} files", ours, "ms", floor, target)
        assert report(machine, "history")["steps"][-1]["added"] == ["numbers"] and events(machine, "execution")
        if files == SMALL:
            yield from writes_and_memory(machine, server, None, None)


def measure() -> Iterator[Figure]:
    for files in SMALL, LARGE:
        yield from in_project_of(files)
