"""1 GB through a host tool, against the same programs joined by a plain pipe."""

import base64
import random
import statistics
import subprocess
import time
from contextlib import closing
from typing import Iterator, Optional

from figures import Figure
from support.host_tools import grant, relay
from support.machine import SONBAL, Machine
from support.processes import memory_kib

PARTS = 100
PART_BYTES = 10_000_000
ROUNDS = 5
VALUE = "ghp_0aB1cD2eF3gH4iJ5kL6mN7oP8qR9sT0uV1wX"


def seconds(machine: Machine, script: str) -> float:
    began = time.perf_counter()
    done = subprocess.run(["sh", "-c", script], stdin=subprocess.DEVNULL, capture_output=True, **machine.options())
    assert done.returncode == 0 and int(done.stdout) == PARTS * PART_BYTES, done
    return time.perf_counter() - began


def compare(machine: Machine, name: str, script: str, plain: str, target: Optional[float] = None) -> Figure:
    turns = [(seconds(machine, script), seconds(machine, plain)) for _ in range(ROUNDS)]
    through = statistics.median(turn[0] for turn in turns)
    floor = statistics.median(turn[1] for turn in turns)
    return Figure(name, through, "s", floor, target)


def measure() -> Iterator[Figure]:
    with closing(Machine()) as machine:
        # Text in the value's own alphabet, so that a search for it has work to do.
        (machine.root / "part").write_bytes(base64.b64encode(random.Random(1).randbytes(PART_BYTES))[:PART_BYTES])
        produce = "cat" + " part" * PARTS
        plain = f"{produce} | wc -c"
        machine.environment["DUMP_TOKEN"] = VALUE
        grant(machine, "dump", f"exec {produce}")
        grant(machine, "masked", f"exec {produce}", "--pass-env", "DUMP_TOKEN")
        grant(machine, "load", "exec wc -c")
        for name in "dump", "masked", "load":
            (machine.root / name).symlink_to(SONBAL)
        with relay(machine) as (process, path):
            del machine.environment["DUMP_TOKEN"]
            machine.environment["SONBAL_RELAY"] = str(path)
            idle = memory_kib(process.pid, "VmHWM") / 1024
            yield compare(machine, "1 GB out of a host tool", "./dump | wc -c", plain, 2)
            yield compare(machine, "The same, with a value to mask", "./masked | wc -c", plain, 2)
            yield compare(machine, "1 GB into a host tool", f"{produce} | ./load", plain)
            yield Figure("The relay's peak memory, against idle", memory_kib(process.pid, "VmHWM") / 1024, "MiB", idle)
        del machine.environment["SONBAL_RELAY"]
        yield compare(machine, "1 GB out of `sonbal exec`", f"{SONBAL} exec -- {produce} | wc -c", plain)
        yield compare(machine, "1 GB into `sonbal exec`", f"{produce} | {SONBAL} exec -- wc -c", plain)
