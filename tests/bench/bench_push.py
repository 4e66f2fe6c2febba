"""A push of one commit from the sandbox, with the host's login, against the user's own push."""

import statistics
import subprocess
import sys
from contextlib import closing
from typing import Iterator

from figures import Figure
from support.git_remotes import PROTOCOLS, served
from support.host_tools import succeeds
from support.machine import Machine
from support.sandbox import git, sandboxed

COMMITS = 10_000
ROUNDS = 41

TIMED_PUSH = """
import subprocess, time
with open("file-0", "a") as file:
    file.write("one more line\\n")
subprocess.run(["git", "commit", "-qam", "One more"], check=True)
began = time.perf_counter()
subprocess.run(["git", "push", "-q"], check=True)
print((time.perf_counter() - began) * 1000)
"""


def make_history(machine: Machine) -> None:
    commit = "commit refs/heads/main\ncommitter A <a@example.net> {0} +0000\ndata 2\nm\n"
    change = "M 644 inline file-{1}\ndata <<END\n{0}\nEND\n"
    stream = "".join((commit + change).format(1_000_000_000 + number, number % 100) for number in range(COMMITS))
    git(machine, "init", "-q", "-b", "main")
    subprocess.run(["git", "fast-import", "--quiet"], input=stream, text=True, check=True, **machine.options())
    git(machine, "reset", "-q", "--hard")


def push_over(protocol: str) -> Figure:
    """The two take turns. Each has its own remote, since one's push would leave the other a commit to fetch."""
    with closing(Machine()) as machine, closing(Machine()) as other:
        make_history(machine)
        make_history(other)
        with served(machine, protocol), served(other, protocol), closing(sandboxed(machine)) as server:
            succeeds(machine, "allow", "--git", "origin", "--push", "main")

            def inside() -> float:
                return float(server.run("/usr/bin/python3", "-c", TIMED_PUSH).out)

            def direct() -> float:
                return float(subprocess.check_output([sys.executable, "-c", TIMED_PUSH], **other.options()))

            times = [(inside(), direct()) for _ in range(ROUNDS)][1:]
        through, floor = (statistics.median(each[side] for each in times) for side in (0, 1))
        return Figure(f"A push of one commit, by {protocol}", through, "ms", floor, 2)


def measure() -> Iterator[Figure]:
    yield from map(push_over, PROTOCOLS)
