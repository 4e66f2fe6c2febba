"""How time grows with the input: each case at a usual size and at ten times that, in turns.

A time is the median of TURNS calls or commands, with the request encoded beforehand. Where a limit
allows, the larger size is near it. The file tools are in bench_project.py.
"""

import json
import re
import statistics
import subprocess
import time
from contextlib import ExitStack, closing
from typing import Callable, Iterator

from bench_project import elapsed_ms, request
from figures import Figure
from support.host_tools import install, succeeds
from support.machine import SONBAL, Machine, Server
from support.origins import allow
from support.processes import wait_until
from support.project import locked
from support.sandbox import put, rule, sandboxed

TURNS = 9

# Does the work once, and returns the milliseconds that it took.
Trial = Callable[[], float]


def call(server: Server, tool: str, **arguments: object) -> Trial:
    message = request(tool, workspace_token=server.token, **arguments)
    return lambda: elapsed_ms(server, message)


def timed(work: Callable[[], object]) -> Trial:
    def trial() -> float:
        began = time.perf_counter()
        work()
        return (time.perf_counter() - began) * 1000

    return trial


def names(count: int) -> list[str]:
    return [f"name{number}" for number in range(count)]


def standard_input(machine: Machine, size: int) -> Trial:
    return call(machine.ready(), "run_process", argv=["wc"], stdin="line\n" * (size // 5))


def wide_message(size: int) -> bytes:
    params = {"name": "ping", "_meta": {f"name{number:05}": 0 for number in range(size)}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return json.dumps(message).encode() + b"\n"


def values(machine: Machine, size: int) -> Trial:
    server, message = machine.serve(), wide_message(size)
    return lambda: elapsed_ms(server, message)


def simulate(size: int) -> list[float]:
    """Millions of instructions, and of misses in a 1 MiB cache, for a server with one message."""
    valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--LL=1048576,16,64"]
    with closing(Machine()) as machine:
        command = [*valgrind, f"--cachegrind-out-file={machine.folder}/counts", str(SONBAL)]
        options = machine.options(input=wide_message(size), capture_output=True)
        done = subprocess.run(command, check=True, **options)
    assert b'"status":"ok"' in done.stdout, done
    counts = re.findall(rb"(?:I +refs|LLd misses): +([\d,]+)", done.stderr)
    return [int(count.replace(b",", b"")) / 1e6 for count in counts]


def arguments(machine: Machine, size: int) -> Trial:
    return call(machine.ready(), "run_process", argv=["true", *names(size)])


def command_line(machine: Machine, size: int) -> Trial:
    return call(locked(machine), "run_command", command=" ".join(["true", *names(size)]))


def output(machine: Machine, size: int) -> Trial:
    argv = ["head", "-c", str(size), "/dev/urandom"]
    return call(machine.ready(), "run_process", argv=argv, max_output_bytes=size)


def last_line(machine: Machine, size: int) -> Trial:
    put(machine.root / "file", ("x" * 63 + "\n") * size)
    return call(machine.ready(), "read_file", path="file", start_line=size, line_count=1)


def orphans(machine: Machine, size: int) -> Trial:
    script = f"for each in $(seq {size}); do setsid sleep 100 & done"
    return call(machine.ready(), "run_process", argv=["sh", "-c", script])


def orphans_ended(machine: Machine, size: int) -> Trial:
    """The server's share of that: from the command's last act to the answer."""
    server = machine.ready()
    script = f"for each in $(seq {size}); do setsid sleep 100 & done; sleep 0.1; date +%s.%N"

    def trial() -> float:
        done = server.sh(script)
        answered = time.time()
        assert done["descendants_killed"] == size, done
        return (answered - float(done.out)) * 1000

    return trial


def orphans_without_server(machine: Machine, size: int) -> Trial:
    script = f'for each in $(seq {size}); do setsid sleep 100 & all="$all $!"; done; kill $all; wait'
    return timed(lambda: subprocess.run(["sh", "-c", script], check=True, **machine.options()))


def jobs(machine: Machine, size: int) -> Trial:
    machine.configure("sonbal", max_work_slots=size)
    server = machine.ready()

    def work() -> None:
        for job in [server.start("sleep", "100") for _ in range(size)]:
            assert server.cancel(job)["status"] == "cancelling"
        wait_until(lambda: server.slots_used() == 0, "the jobs to end")

    return timed(work)


def variables(machine: Machine, size: int) -> Trial:
    machine.configure("sonbal", environment=dict.fromkeys(names(size), "1"))
    return timed(lambda: succeeds(machine, "exec", "true"))


def network_rules(machine: Machine, size: int) -> Trial:
    machine.configure("sandbox", enabled=True, rules=[allow(name) for name in names(size)])
    return timed(lambda: succeeds(machine, "exec", "true"))


def hidden_files(machine: Machine, size: int) -> Trial:
    for name in names(size):
        put(machine.root / name)
    server = sandboxed(machine, rule("fs_read", "deny", *names(size)))
    return call(server, "run_process", argv=["true"])


def allowed_commands(machine: Machine, size: int) -> Trial:
    return call(locked(machine, allowed=[*names(size), "true"]), "run_command", command="true")


def grants(machine: Machine, size: int) -> Trial:
    install(machine, "tool", "true")
    succeeds(machine, "tools", "add", "tool")
    store = json.loads((machine.state / "grants.json").read_text())
    store["grants"] += [{**store["grants"][0], "name": name} for name in names(size)]
    put(machine.state / "grants.json", json.dumps(store))
    return call(sandboxed(machine), "run_process", argv=["tool"])


def logged_events(machine: Machine, size: int) -> Trial:
    succeeds(machine, "exec", "true")
    log = machine.state / "events.jsonl"
    put(log, log.read_text() * size)
    return timed(lambda: succeeds(machine, "log"))


CASES = [
    ("bytes of `stdin`", standard_input, 800_000),
    ("values in a message", values, 900),
    ("values in a message", values, 9000),
    ("words of `argv`", arguments, 400),
    ("words of `run_command`", command_line, 400),
    ("bytes of binary output", output, 26_000),
    ("lines, of which `read_file` gives the last", last_line, 100_000),
    ("orphans to start and end", orphans, 50),
    ("orphans to start and end with no server", orphans_without_server, 50),
    ("orphans to end", orphans_ended, 50),
    ("jobs to start and cancel", jobs, 25),
    ("variables, for `sonbal exec`", variables, 1000),
    ("network rules, for `sonbal exec`", network_rules, 400),
    ("hidden files, for a sandboxed run", hidden_files, 80),
    ("allowed commands", allowed_commands, 400),
    ("grants, for a call of a host tool", grants, 200),
    ("events, for `sonbal log`", logged_events, 4000),
]


def measure() -> Iterator[Figure]:
    for name, prepare, size in CASES:
        with ExitStack() as stack:
            trials = [prepare(stack.enter_context(closing(Machine())), n) for n in (size, 10 * size)]
            turns = [[trial() for trial in trials] for _ in range(TURNS)]
        usual, large = (statistics.median(times) for times in zip(*turns))
        target = None if prepare is orphans_without_server else 10
        yield Figure(f"{10 * size:,} {name}, beside {size:,}", large, "ms", usual, target)
    (steps, misses), (more_steps, more_misses) = simulate(9000), simulate(90_000)
    yield Figure("Instructions for 90,000 values, beside 9,000", more_steps, "M", steps, 10)
    yield Figure("Simulated cache misses for the same", more_misses, "M", misses)
