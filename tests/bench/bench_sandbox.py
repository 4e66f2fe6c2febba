"""`sonbal run` in a git checkout that hides .env: each kind of call, in turns with its floor.

Undo is off here, so that the figures are the sandbox's. bench_recommended.py has it on.
"""

import os
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path
from typing import Any, Iterator

from bench_core import line, stopwatch
from figures import Figure, pss_mib
from support.machine import Machine, Server
from support.processes import descendants
from support.project import locked
from support.sandbox import git, project_file, put, rule

TURNS = 1000
PAUSED_TURNS = 100
PAUSE_MS = 50
ROUNDS = 10
REPLACEMENTS = 30
FILES = 300_000
FILES_PER_FOLDER = 20
HIDDEN = 800
NEW_FILES = 2000
CONTENT = ("x" * 63 + "\n") * 63 + "x" * 62 + "0\n"

# Prints how long each time that it finds the real file lasts.
WATCHER = """import os, time
while not os.path.exists("done"):
    if not os.path.islink(".env"):
        began = time.perf_counter()
        while not os.path.islink(".env"):
            pass
        print(time.perf_counter() - began)"""
MAKER = """import os, shutil, sys, time
os.mkdir("made")
began = time.perf_counter()
for number in range(int(sys.argv[1])):
    with open(f"made/{number}", "wb") as file:
        file.write(bytes(4096))
print(time.perf_counter() - began)
shutil.rmtree("made")"""


def request(tool: str, **arguments: object) -> str:
    return line("tools/call", name=tool, arguments=arguments)


TRUE = request("run_process", argv=["/bin/true"])


def checkout(machine: Machine, *denied: str) -> None:
    machine.configure("sonbal", history={"enabled": False})
    git(machine, "init")
    put(machine.root / ".env")
    put(machine.root / "src/file", CONTENT)
    project_file(machine.root, rules=[rule("fs_read", "deny", *denied)] if denied else [])


def timed(server: Server, turns: int, message: str, expected: str, *options: str) -> tuple[float, float]:
    streams: dict[str, Any] = {"stdin": server.process.stdout, "stdout": server.process.stdin}
    return stopwatch(*options, str(turns), message, expected, env={}, **streams)


def time_true(server: Server, turns: int, *options: str) -> tuple[float, float]:
    return timed(server, turns, TRUE, '"exit_code":0', *options)


def figure(name: str, times: tuple[float, float], target: float | None) -> Figure:
    return Figure(name, times[0], "ms", times[1], target)


def calls(machine: Machine, server: Server) -> Iterator[Figure]:
    yield figure("`/bin/true`, back to back", time_true(server, TURNS), 3)
    yield figure("The same, as the fourth of a burst", time_true(server, TURNS // 4, "-b"), 3)
    yield figure(f"The same, {PAUSE_MS} ms apart", time_true(server, PAUSED_TURNS, f"-p{PAUSE_MS}"), 2)
    read = request("read_file", path="src/file")
    yield figure("`read_file` of 4 KiB", timed(server, TURNS, read, '"next_offset":4096'), 1)
    yield figure("`list_directory`", timed(server, TURNS, request("list_directory"), '"src"'), 1)
    yield from writes_and_memory(machine, server, 3, 4)


def writes_and_memory(machine: Machine, server: Server, write_target: float | None, memory_target: float | None) -> Iterator[Figure]:
    ok = '"isError":false'
    # In the project, the floor's own write would give each call one more checkpoint to wait for.
    bare = f"-w{machine.folder}/bare"
    write = request("write_file", path="src/file", content=CONTENT)
    yield figure("`write_file` of 4 KiB, against a bare write", timed(server, TURNS // 4, write, ok, bare), write_target)
    there = request("edit_file", path="src/file", old_string="0", new_string="1")
    back = request("edit_file", path="src/file", old_string="1", new_string="0")
    yield figure("`edit_file`, against the same", timed(server, TURNS // 4, there, ok, bare, "-a", back), write_target)
    time.sleep(1)
    helpers = descendants(server.pid)
    name = f"Idle PSS of the server and its {len(helpers)} helpers"
    yield Figure(name, pss_mib([server.pid, *helpers]), "MiB", target=memory_target)


def beside(name: str, large: Server, small: Server, target: float) -> Figure:
    rounds = [[time_true(server, TURNS // ROUNDS)[0] for server in (large, small)] for _ in range(ROUNDS)]
    ours, theirs = (statistics.median(times) for times in zip(*rounds))
    return Figure(f"`/bin/true` {name}, against the small checkout", ours, "ms", theirs, target)


def fill(folder: Path, names: Iterator[str]) -> None:
    folder.mkdir(parents=True)
    for name in names:
        os.close(os.open(folder / name, os.O_CREAT))


def large_checkouts(small: Server) -> Iterator[Figure]:
    with closing(Machine()) as machine:
        checkout(machine, "**/*.pem")
        for number in range(FILES // FILES_PER_FOLDER):
            fill(machine.root / f"src/{number // 100}/{number}", (f"{n}.c" for n in range(FILES_PER_FOLDER)))
        put(machine.root / "src/7/777/key.pem")
        os.sync()
        server = locked(machine)
        began = time.perf_counter()
        assert server.run("cat", "src/7/777/key.pem").out == ""
        yield Figure(f"The first command with {FILES:,} files and `**/*.pem`", time.perf_counter() - began, "s")
        yield beside("there", server, small, 1.2)
    with closing(Machine()) as machine:
        checkout(machine)
        fill(machine.root / "keys", (f"{number}.pem" for number in range(HIDDEN)))
        yield beside(f"with {HIDDEN} hidden files", locked(machine), small, 3)


def time_the_watch(machine: Machine, server: Server) -> Iterator[Figure]:
    job = server.start("python3", "-c", WATCHER)
    for _ in range(REPLACEMENTS):
        time.sleep(0.05)
        put(machine.root / "draft").rename(machine.root / ".env")
    put(machine.root / "done")
    times = map(float, server.finish(job).out.split())
    yield Figure("A replaced secret lies bare to a job", statistics.median(times) * 1e3, "ms")


def time_new_files(machine: Machine, server: Server) -> Iterator[Figure]:
    argv = ["python3", "-c", MAKER, str(NEW_FILES)]
    rounds = [(float(server.run(*argv).out), float(subprocess.check_output(argv, cwd=machine.root)))
              for _ in range(ROUNDS)]
    inside, outside = (statistics.median(times) / NEW_FILES * 1e6 for times in zip(*rounds))
    yield Figure("Making a file of 4 KiB, against the same outside", inside, "µs", outside)


def measure() -> Iterator[Figure]:
    with closing(Machine()) as machine:
        checkout(machine)
        server = locked(machine)
        yield from calls(machine, server)
        yield from time_new_files(machine, server)
        yield from time_the_watch(machine, server)
        yield from large_checkouts(server)
