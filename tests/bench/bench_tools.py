"""search_files, kept output and read_output under `sonbal run`, each beside the bare program."""

import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path
from typing import Callable, Iterator

from figures import Figure
from support.machine import Machine
from support.processes import memory_kib
from support.project import command, with_shell

FILES = 100_000
FILES_IN_A_FOLDER = 100
MEGABYTE = 1000 * 1000
SEARCH_TURNS = 11
OUTPUT_TURNS = 21
SOURCE = "".join(f"export const value{n} = compute(input, {n}); // an ordinary line of code\n" for n in range(30))


def elapsed_ms(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def medians(ours: Callable[[], object], bare: Callable[[], object], turns: int) -> tuple[float, float]:
    """The two take turns, after one turn that is not counted."""
    times = [(elapsed_ms(ours), elapsed_ms(bare)) for _ in range(turns + 1)][1:]
    return statistics.median(each[0] for each in times), statistics.median(each[1] for each in times)


def shell(line: str, folder: Path) -> bytes:
    return subprocess.run(["sh", "-c", line], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout


def search(machine: Machine) -> Iterator[Figure]:
    for number in range(FILES):
        folder = machine.root / "tree" / str(number // 10_000) / str(number // FILES_IN_A_FOLDER)
        if number % FILES_IN_A_FOLDER == 0:
            folder.mkdir(parents=True)
        (folder / f"{number}.js").write_text(SOURCE + ("useState()\n" if number % 10_000 == 7 else ""))
    with closing(with_shell(machine)) as server:

        def ours() -> None:
            found = server.call("search_files", pattern="useState")
            assert len(found.get("matches", [])) == 10, found.text

        def bare() -> None:
            assert shell("exec rg -n useState .", machine.root).count(b"\n") == 10

        value, baseline = medians(ours, bare, SEARCH_TURNS)
    yield Figure(f"`search_files` on {FILES:,} files, beside `rg`", value, "ms", baseline, 1.2)


def write_log(path: Path) -> None:
    megabyte = "".join(f"ok {n:5} - the parser reads a header of this size\n" for n in range(20_000)).encode()
    with path.open("wb") as log:
        for number in range(200):
            log.write(megabyte[: MEGABYTE - 50] + (b"not ok" if number == 100 else b"ok").ljust(49) + b"\n")


def pipe_to_file(machine: Machine, line: str) -> float:
    elapsed = elapsed_ms(lambda: shell(f"{line} | cat > {machine.state}/copy", machine.root))
    (machine.state / "copy").unlink()
    return elapsed


def keep(machine: Machine) -> Iterator[Figure]:
    """Each turn has a new server and a new file.

    A virtual machine hands free pages back to its host, and their next use is slow. So an untimed copy
    frees pages just before each side.
    """
    times, bare, peaks = [], [], []
    for size in [20] + [200] * OUTPUT_TURNS:
        line = "cat log" if size == 200 else f"head -c {size * MEGABYTE} log"
        with closing(with_shell(machine)) as server:
            command(server, "true")
            pipe_to_file(machine, line)
            start = time.perf_counter()
            run = command(server, line)
            times.append((time.perf_counter() - start) * 1000)
            peaks.append(memory_kib(server.pid, "VmHWM") / 1024)
            kept = server.call("read_output", output_id=run["output_id"], line_count=1)
            assert (kept["total_bytes"], kept["dropped_bytes"]) == (size * MEGABYTE, 0), kept
        pipe_to_file(machine, line)
        bare.append(pipe_to_file(machine, line))
    yield Figure("Keeping 200 MB of output, beside a pipe to a file", statistics.median(times[1:]), "ms", statistics.median(bare[1:]), 1.3)
    yield Figure("The server's peak memory", max(peaks[1:]), "MiB")
    yield Figure("The same for 20 MB", peaks[0], "MiB")


def search_output(machine: Machine) -> Iterator[Figure]:
    with closing(with_shell(machine)) as server:
        run = command(server, "cat log")

        def ours() -> None:
            assert len(server.call("read_output", output_id=run["output_id"], pattern="not ok")["matches"]) == 1

        def bare() -> None:
            assert shell("exec grep -n 'not ok' log", machine.root).count(b"\n") == 1

        value, baseline = medians(ours, bare, SEARCH_TURNS)
    yield Figure("`read_output`'s search of those 200 MB, beside `grep -n`", value, "ms", baseline, 2)


def measure() -> Iterator[Figure]:
    with closing(Machine()) as machine:
        write_log(machine.root / "log")
        yield from keep(machine)
        yield from search_output(machine)
    with closing(Machine()) as machine:
        yield from search(machine)
