"""Plain `sonbal` beside the last release, in turns: its start, a round trip and its idle memory."""

import statistics
from contextlib import closing
from pathlib import Path
from typing import Iterator

from bench_core import line, round_trip, stopwatch
from figures import Figure, pss_mib
from support.machine import SONBAL, Machine
from support.mcp import LEGACY
from support.processes import descendants
from support.released import build_release

ROUNDS = 10
STARTS = 50
TURNS = 300
MEASURES = [("Start to the `tools/list` reply", "ms"), ("`run_process` of `/bin/true`", "ms"), ("Idle PSS", "MiB")]


def one_round(program: Path) -> tuple[float, float, float]:
    client = {"name": "bench", "version": "1"}
    greeting = line("initialize", protocolVersion=LEGACY[-1], capabilities={}, clientInfo=client) + line("tools/list")
    with closing(Machine()) as machine:
        start, _ = stopwatch(str(STARTS), greeting, '"read_file"', str(program), **machine.options())
        server = machine.ready(launcher=(program,))
        run, _ = round_trip(server, "run_process", '"exit_code":0', TURNS, argv=["/bin/true"])
        return start, run, pss_mib([server.pid, *descendants(server.pid)])


def measure() -> Iterator[Figure]:
    released = build_release(optimised=True) / "bin/sonbal"
    rounds: dict[Path, list[tuple[float, float, float]]] = {SONBAL: [], released: []}
    for program in [SONBAL, released, released, SONBAL] * (ROUNDS // 2):
        rounds[program].append(one_round(program))
    for (name, unit), ours, theirs in zip(MEASURES, zip(*rounds[SONBAL]), zip(*rounds[released])):
        yield Figure(name, statistics.median(ours), unit, statistics.median(theirs), 1.15)
