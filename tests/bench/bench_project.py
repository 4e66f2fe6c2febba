"""The file tools of a locked project: how their cost grows with a file or a folder."""

import json
import os
import select
import statistics
import time
from contextlib import closing
from pathlib import Path
from typing import Iterator

from bench_core import line
from figures import Figure
from support.machine import Machine, Server
from support.processes import descendants, memory_kib, read_proc
from support.project import locked

LARGE_TURNS = 9
MEGABYTE = 1000 * 1000
ENTRIES = 100_000


def request(tool: str, **arguments: object) -> bytes:
    return line("tools/call", name=tool, arguments=arguments).encode()


def elapsed_ms(server: Server, message: bytes) -> float:
    assert server.process.stdout is not None
    start = time.perf_counter()
    server.write(message)
    reply = server.process.stdout.readline()
    end = time.perf_counter()
    assert b'"isError":false' in reply, reply[:1000]
    return (end - start) * 1000


def text_of(size: int) -> str:
    return ("x" * 63 + "\n") * (size // 64 - 1) + "x" * 62 + "0\n"


def file_requests(size: int) -> dict[str, bytes]:
    """In an order in which each can follow the one before."""
    return {
        "write_file": request("write_file", path="src/file", content=text_of(size)),
        "edit_file": request("edit_file", path="src/file", old_string="0", new_string="1"),
    }


def medians(server: Server, requests: dict[str, bytes], turns: int) -> dict[str, float]:
    rounds = [[elapsed_ms(server, each) for each in requests.values()] for _ in range(turns)]
    return dict(zip(requests, map(statistics.median, zip(*rounds))))


def peak_mib(server: Server, message: bytes) -> float:
    """The server's peak, plus the largest seen in a process under it while the call is repeated."""
    helper = 0
    for _ in range(LARGE_TURNS):
        assert server.process.stdout is not None
        server.write(message)
        while not select.select([server.process.stdout], [], [], 0)[0]:
            for pid in descendants(server.pid):
                words = read_proc(pid, "status").partition(b"VmHWM:")[2].split()
                helper = max(helper, int(words[0]) if words else 0)
        assert b'"isError":false' in server.process.stdout.readline()
    return float(memory_kib(server.pid, "VmHWM") + helper) / 1024


def large_file(machine: Machine) -> Iterator[Figure]:
    times = []
    peaks: list[dict[str, float]] = []
    for size in MEGABYTE, 10 * MEGABYTE:
        requests = file_requests(size)
        same = request("edit_file", path="src/file", old_string="1", new_string="1")
        with closing(locked(machine)) as server:
            times.append(medians(server, requests, LARGE_TURNS))
        peaks.append({})
        for tool, message in ("edit_file", same), ("write_file", requests["write_file"]):
            with closing(locked(machine)) as server:
                peaks[-1][tool] = peak_mib(server, message)
    for tool in times[0]:
        yield Figure(f"`{tool}`, 10 MB beside 1 MB", times[1][tool], "ms", times[0][tool], 10)
        yield Figure("Its peak memory", peaks[1][tool], "MiB", peaks[0][tool], 10)


def fill(folder: Path, count: int) -> None:
    folder.mkdir()
    for number in range(count):
        os.close(os.open(folder / f"entry-{number}", os.O_CREAT))


def whole_listing_ms(server: Server, path: str, count: int) -> float:
    """The time that the server takes over all pages, without the client's parsing."""
    assert server.process.stdout is not None
    seconds, cursor = 0.0, ""
    while count > 0:
        start = time.perf_counter()
        server.write(request("list_directory", path=path, cursor=cursor))
        reply = server.process.stdout.readline()
        seconds += time.perf_counter() - start
        page = json.loads(reply)["result"]["structuredContent"]
        count -= len(page["entries"])
        cursor = page.get("next_cursor", "")
        assert bool(cursor) == (count != 0), count
    return seconds * 1000


def large_folder(machine: Machine) -> Iterator[Figure]:
    peaks = []
    wholes = []
    for count in ENTRIES // 10, ENTRIES:
        fill(machine.root / str(count), count)
        message = request("list_directory", path=str(count))
        with closing(locked(machine)) as server:
            page = medians(server, {"page": message}, LARGE_TURNS)["page"]
            peaks.append(peak_mib(server, message))
            wholes.append(statistics.median(whole_listing_ms(server, str(count), count) for _ in range(3)))
    yield Figure(f"`list_directory`, one page of {ENTRIES:,} entries", page, "ms")
    yield Figure(f"Its peak memory, beside {ENTRIES // 10:,}", peaks[1], "MiB", peaks[0], 1.2)
    yield Figure(f"All of its pages, beside {ENTRIES // 10:,}", wholes[1], "ms", wholes[0], 12)


def measure() -> Iterator[Figure]:
    with closing(Machine()) as machine:
        yield from large_file(machine)
        yield from large_folder(machine)
