"""Sonbal beside other servers that run commands, and beside the floor, which is no server at all.

`./dev bench --peers` starts this in a network namespace that has only loopback. It is a subreaper,
so whatever a server leaves behind stays its descendant, and is counted and ended here. The last
three columns are sandboxed: the workspace is writable, and no host is allowed.
"""

import contextlib
import ctypes
import json
import os
import signal
import socket
import statistics
import subprocess
import time
import uuid
from pathlib import Path
from typing import Callable, Iterator, Optional

from bench_sandbox import CONTENT, FILES_PER_FOLDER, checkout
from figures import Figure, print_table, pss_mib
from servers import CODEX, CODEX_SANDBOX, CONTENDERS, HERE, NODE, WITH_FILE_TOOLS, Contender, FileTools, Message
from support.machine import SONBAL, Machine
from support.processes import children, descendants, memory_kib, read_proc, state
from support.processes import wait_until, with_marker
from support.sandbox import git, put

STARTS = 5
WARM_TURNS = 20
TURNS = 50
EXECS = 11
FILES = 1000
FLOODS = 3
FLOOD_BYTES = 200_000_000
SLOW_MS = 5000
PATIENCE_SECONDS = 2
PR_SET_CHILD_SUBREAPER = 36
LEAVE_TWO = "sleep 100 >/dev/null 2>&1 & setsid sleep 100 >/dev/null 2>&1 &"


def end_descendants() -> None:
    """Only children are signalled, whose ids cannot be reused until they are reaped here."""
    while found := children(os.getpid()):
        for pid in found:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


@contextlib.contextmanager
def scratch() -> Iterator[Machine]:
    with contextlib.closing(Machine()) as machine:
        machine.environment["TMPDIR"] = str(machine.folder)
        try:
            yield machine
        finally:
            end_descendants()


def elapsed_ms(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def spawn(*argv: str) -> None:
    no_variables: dict[str, str] = {}
    assert os.waitpid(os.posix_spawn(argv[0], argv, no_variables), 0)[1] == 0


def success_ms(server: Contender, begin: Callable[[str], int], line: str) -> float:
    """The time of a call, which is then checked."""
    began = time.perf_counter()
    result = server.result(begin(line))
    took = (time.perf_counter() - began) * 1000
    assert server.succeeded(result), f"{server.name}, for {line}: {result}"
    return took


def row(name: str, floor: str, cells: list[str]) -> None:
    print(f"| {' | '.join([name, floor, *cells])} |", flush=True)


def heading(names: list[str]) -> None:
    row("Measure", "Floor", names)
    row("---", "---", ["---"] * len(names))


def median_ms(times: list[float]) -> str:
    median = statistics.median(times)
    return f"{median:,.{2 if median < 100 else 0}f} ms"


def start_up() -> None:
    """From the spawn to the tool list, and on to the result of a first command.

    The median of STARTS, after one that warms the caches and lets the server write its first
    settings. The floor is posix_spawn and waitpid of /bin/true.
    """
    listed, ran = [], []
    for kind in CONTENDERS:
        times = []
        with scratch() as machine:
            for _ in range(1 + STARTS):
                began = time.perf_counter()
                server = kind(machine)
                ready = (time.perf_counter() - began) * 1000
                first = success_ms(server, server.begin_command, ": >ran")
                (machine.root / "ran").unlink()
                times.append((ready, ready + first))
                end_descendants()
        listed.append(median_ms([ready for ready, _ in times[1:]]) if kind.is_server else "")
        ran.append(median_ms([done for _, done in times[1:]]))
    floor = median_ms([elapsed_ms(lambda: spawn("/bin/true")) for _ in range(TURNS)])
    row("Start to the tool list", floor, listed)
    row("Start to the first result", floor, ran)


def memory_mib(pid: int) -> float:
    try:
        return pss_mib([pid])
    except (ProcessLookupError, FileNotFoundError):
        return 0  # It has just ended.


def round_trips() -> None:
    """From writing a call to parsing its reply: the median of TURNS, after WARM_TURNS for the JIT.

    Only Sonbal and Codex can run a program with no shell, so the second row gives all a shell:
    /bin/sh, but for sandbox-runtime, which keeps its default of bash. A floor is posix_spawn and
    waitpid of the same words, in turns with each server's calls. A busy server slows those too, so
    the lowest of their medians counts. Memory is the PSS of the server and its helpers afterwards.
    """
    floors: list[list[float]] = [[], []]
    cells: list[list[str]] = [[], [], []]
    for kind in CONTENDERS:
        with scratch() as machine:
            server = kind(machine)
            calls = [server.begin_program, server.begin_command]
            for index, words in enumerate([["/bin/true"], ["/bin/sh", "-c", "/bin/true"]]):
                bare, times = [], []
                for _ in range(WARM_TURNS + TURNS):
                    bare.append(elapsed_ms(lambda: spawn(*words)))
                    times.append(success_ms(server, calls[index], "/bin/true"))
                floors[index].append(statistics.median(bare[WARM_TURNS:]))
                cells[index].append(median_ms(times[WARM_TURNS:]))
            memory = sum(map(memory_mib, descendants(os.getpid())))
            cells[2].append(f"{memory:.1f} MiB" if kind.is_server else "")
            failure = server.result(server.begin_program("/bin/false"))
            assert not server.succeeded(failure), f"{server.name} hides a failure: {failure}"
    row("Round trip of `/bin/true`", median_ms([min(floors[0])]), cells[0])
    row("The same through `sh -c`", median_ms([min(floors[1])]), cells[1])
    row("Memory after those calls", "", cells[2])


def time_to_end(server: Contender, line: str) -> Optional[float]:
    """Until the reply has come and the line has ended. None if the server ended it."""
    mark = server.machine.root / uuid.uuid4().hex
    began = time.perf_counter()
    server.result(server.begin_command(f": >{mark}; {line} && echo done >{mark}"))
    wait_until(lambda: mark.read_text() or not with_marker(mark.name), "the command to end", 120)
    return (time.perf_counter() - began) * 1000 if mark.read_text() else None


def flood() -> None:
    """A command prints FLOOD_BYTES in lines of 80: the median of FLOODS, and the server's peak RSS.

    The servers keep different amounts of it: Sonbal 32 KiB, desktop-commander 50 MiB for later
    reading, and the two other sandboxes none. A server that ends the command at a limit of its
    own gets neither figure, and one that takes over SLOW_MS is timed once.
    The floor is a pipe to `cat >/dev/null`.
    """
    producer = f"yes {'x' * 79} | head -c {FLOOD_BYTES}"
    floor = [
        elapsed_ms(lambda: subprocess.run(f"{producer} | cat >/dev/null", shell=True, check=True))
        for _ in range(FLOODS)
    ]
    cells, peaks = [], []
    for kind in CONTENDERS:
        with scratch() as machine:
            server = kind(machine)
            success_ms(server, server.begin_command, "/bin/true")
            times = [time_to_end(server, producer)]
            while len(times) < FLOODS and (times[0] or 0) < SLOW_MS:
                times.append(time_to_end(server, producer))
            whole = [each for each in times if each is not None]
            cells.append(median_ms(whole) if whole == times else "Ends the command")
            has_peak = whole == times and kind.is_server
            peaks.append(f"{memory_kib(server.process.pid, 'VmHWM') / 1024:.1f} MiB" if has_peak else "")
    row(f"{FLOOD_BYTES // 10**6} MB of output", median_ms(floor), cells)
    row("The server's peak RSS in that", "", peaks)


def sleepers() -> int:
    alive = (pid for pid in descendants(os.getpid()) if state(pid) not in (None, "Z"))
    return sum(read_proc(pid, "comm") == b"sleep\n" for pid in alive)


def leave(server: Contender, handle: int) -> None:
    """As MCP tells a client to: close the server's input, and then send SIGTERM."""
    server.input.close()
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.process.wait(PATIENCE_SECONDS)
    server.process.terminate()


def survivors() -> None:
    """A command starts two sleeps, one in a session of its own, and waits. Then it is ended.

    This counts the sleeps that are alive PATIENCE_SECONDS later. Of these servers only Sonbal sets
    out to end them all, and a user of the others may rely on a background process staying.
    """
    endings: dict[str, Callable[[Contender, int], object]] = {
        "the command exits": lambda server, _: (server.machine.root / "exit").write_text(""),
        "it is cancelled": lambda server, handle: server.stop(handle),
        "the client leaves": leave,
        "the server gets SIGKILL": lambda server, _: server.process.kill(),
    }
    for name, end in endings.items():
        cells = []
        for kind in CONTENDERS:
            with scratch() as machine:
                server = kind(machine)
                os.mkfifo(machine.root / "exit")
                handle = server.begin_lasting(f"{LEAVE_TWO} : <exit")
                wait_until(lambda: sleepers() == 2, "both to start")
                end(server, handle)
                deadline = time.monotonic() + PATIENCE_SECONDS
                while sleepers() and time.monotonic() < deadline:
                    time.sleep(0.01)
                cells.append(str(sleepers()))
        row(f"Left, of 2 processes, after {name}", "", cells)


class Direct:
    """The floor of each file tool: this process does the work itself, or starts ripgrep for it."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def read(self, path: Path) -> Message:
        return {"text": path.read_text()}

    def edit(self, path: Path, old: str, new: str) -> Message:
        return {"size": path.write_text(path.read_text().replace(old, new))}

    def search(self, pattern: str) -> Message:
        return {"text": subprocess.check_output(["rg", "-n", pattern, "."], cwd=self.machine.root, text=True)}


def fill_project(machine: Machine) -> Path:
    """Commits FILES files of 4 KiB. Returns the only one that has the line `needle 0`."""
    for number in range(1, FILES):
        put(machine.root / f"src/{number // FILES_PER_FOLDER}/{number}.c", CONTENT)
    path: Path = put(machine.root / "src/wanted.c", CONTENT[:-10] + "\nneedle 0\n")
    for words in "init", "add .", "commit -m Start":
        git(machine, *words.split())
    return path


def time_file_tools(tools: FileTools | Direct, path: Path) -> list[str]:
    """Each turn edits the file, and the read and the search that follow must show that edit."""
    times: list[list[float]] = [[], [], []]
    for turn in range(WARM_TURNS + TURNS):
        old, new = f"needle {turn}", f"needle {turn + 1}"
        began = time.perf_counter()
        edited = tools.edit(path, old, new)
        moments = [began, time.perf_counter()]
        read = tools.read(path)
        moments.append(time.perf_counter())
        found = tools.search("needle [0-9]+")
        moments.append(time.perf_counter())
        assert not edited.get("isError") and path.read_text().endswith(f"{new}\n"), edited
        assert new in str(read) and new in str(found) and path.name in str(found), (read, found)
        for each, start, end in zip(times, moments, moments[1:]):
            each.append((end - start) * 1000)
    return [median_ms(each[WARM_TURNS:]) for each in times]


def file_tools() -> None:
    """The servers that have tools for files, in a git checkout: the median of TURNS, after WARM_TURNS."""
    with scratch() as machine:
        columns = [time_file_tools(Direct(machine), fill_project(machine))]
    for kind in WITH_FILE_TOOLS:
        with scratch() as machine:
            path = fill_project(machine)
            kind.prepare(machine)
            columns.append(time_file_tools(kind(machine), path))
    print()
    heading([kind.name for kind in WITH_FILE_TOOLS])
    names = "Edit a line of a 4 KiB file", "Read that file", f"Search {FILES:,} such files"
    for name, floor, *cells in zip(names, *columns):
        row(name, floor, cells)


def single_commands() -> None:
    """A new process that runs /bin/true in a sandbox and exits: the median of EXECS, in turns."""
    ours = [str(SONBAL), "exec"]
    peers = {
        "`codex sandbox`": ([NODE, str(HERE / "node_modules/.bin/codex"), *CODEX_SANDBOX], 0.5),
        "its native program alone": ([str(CODEX), *CODEX_SANDBOX], None),
    }
    figures = []
    with scratch() as machine:
        checkout(machine)
        options = machine.options(stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

        def took(words: list[str]) -> float:
            return elapsed_ms(lambda: subprocess.run([*words, "--", "/bin/true"], check=True, **options))

        for name, (words, target) in peers.items():
            turns = [(took(ours), took(words)) for _ in range(EXECS)]
            mine, theirs = (statistics.median(times) for times in zip(*turns))
            figures.append(Figure(f"`sonbal exec`, against {name}", mine, "ms", theirs, target))
    print()
    print_table(figures)


def main() -> None:
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run ./dev bench --peers"
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    pinned = json.loads((HERE / "package.json").read_text())["devDependencies"]
    node = subprocess.check_output([NODE, "--version"], text=True).strip()
    print(*(f"{name} {version}" for name, version in pinned.items()), f"Node.js {node}\n", sep=", ")
    heading([kind.name for kind in CONTENDERS])
    # A killed `codex sandbox` leaves its mount points, and a /tmp/.git would mislead other programs.
    absent = [path for name in (".agents", ".aws", ".codex", ".git") if not (path := Path("/tmp", name)).exists()]
    try:
        for measure in start_up, round_trips, flood, survivors, file_tools, single_commands:
            measure()
    finally:
        for path in absent:
            with contextlib.suppress(OSError):
                path.rmdir()


if __name__ == "__main__":
    main()
