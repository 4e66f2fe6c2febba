"""Builds and tests real projects in the user's shell and under `sonbal run`, and compares the two.

Both sides get a new checkout, and the real home and PATH. Sonbal's settings and state
are temporary. The exit status is 1 if any result differs, or if a project fails outside.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from fetch import CACHE, run
from projects import PROJECTS, Project
from support.machine import Machine
from support.project import init, serving

TARGET = 1.05
# A project is repeated while it has had less time than this, and the fastest run of each side counts.
SECONDS_EACH = float(os.environ.get("COMPAT_SECONDS", "10"))


@dataclass
class Outcome:
    status: object
    tests: list[str]
    files: list[str]
    seconds: float = field(compare=False)
    output: str = field(compare=False)


def obtain(project: Project) -> Path:
    """The project as a git checkout in the cache."""
    source = CACHE / project.package
    if not source.exists():
        print(f"compat: fetching {project.package}", file=sys.stderr)
        draft = CACHE / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        project.fetch(project.package, draft)
        identity = ["-c", "user.name=compat", "-c", "user.email=compat@example.net", "-c", "commit.gpgSign=false"]
        run(draft, "git", "init", "-q")
        (draft / ".git/info/exclude").write_text("node_modules\n")
        run(draft, "git", "add", "-A")
        run(draft, "git", *identity, "commit", "-qnm", "Import")
        draft.rename(source)
    return source


def outside(machine: Machine, line: str) -> tuple[object, float]:
    start = time.perf_counter()
    done = subprocess.run(["bash", "-c", line], stdin=subprocess.DEVNULL, **machine.options())
    return done.returncode, time.perf_counter() - start


def inside(machine: Machine, line: str) -> tuple[object, float]:
    init(machine, "--yes", "--shell", "--no-install")
    server = serving(machine)
    server.call("run_command", command="true")
    start = time.perf_counter()
    job = result = server.call("start_process", command=line)
    while result["status"] == "running":
        result = server.finish(job)
    seconds = time.perf_counter() - start
    server.close()
    return result.get("exit_code", result.text), seconds


def attempt(project: Project, side: Callable[[Machine, str], tuple[object, float]]) -> Outcome:
    machine = Machine()
    try:
        shell = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        machine.environment = {**shell, **machine.environment, "HOME": shell["HOME"], "PATH": shell["PATH"]}
        shutil.copytree(obtain(project), machine.root, symlinks=True, dirs_exist_ok=True)
        # ccache would let one side use the other's work.
        status, seconds = side(machine, f"export CCACHE_DISABLE=1; ({project.script}) >compat.log 2>&1")
        log = machine.root / "compat.log"
        output = log.read_text(errors="replace") if log.exists() else ""
        made = run(machine.root, "git", "ls-files", "--others", "--modified").splitlines()
        # Compilers name their intermediate files by a hash of the checkout's path.
        files = sorted(name for name in made if not re.match(r"\.sonbal/|cache/|target/", name))
        return Outcome(status, sorted(re.findall(project.outcomes, output, re.M)), files, seconds, output)
    finally:
        machine.close()


def judge(theirs: Outcome, ours: Outcome) -> str:
    """Returns what is wrong, after printing the details, or nothing."""
    if theirs.status != 0 or not theirs.tests:
        print(theirs.output[-3000:], file=sys.stderr)
        return "FAILS OUTSIDE"
    if ours != theirs:
        print(f"status {ours.status} inside\n{ours.output[-3000:]}", file=sys.stderr)
        for line in sorted({*theirs.tests, *theirs.files} ^ {*ours.tests, *ours.files}):
            print("only inside:" if line in ours.tests + ours.files else "only outside:", line, file=sys.stderr)
        return "DIFFERENT"
    return ""


def row(name: str, kind: str, verdict: str, theirs: float, ours: float) -> None:
    missed = "" if ours <= TARGET * theirs else ", MISSED"
    print(f"| {name} | {kind} | {verdict} | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.2f} ×{missed} |", flush=True)


def main(names: list[str]) -> int:
    chosen = [project for project in PROJECTS if not names or project.name in names]
    if len(chosen) < len(names):
        print(f"compat: choose from {', '.join(project.name for project in PROJECTS)}", file=sys.stderr)
        return 2
    for project in chosen:
        obtain(project)
    print("| Project | Kind | Results | Outside | Inside | Ratio |\n|---|---|---|---|---|---|")
    totals, faults = [0.0, 0.0], 0
    for project in chosen:
        runs: list[tuple[Outcome, Outcome]] = []
        start, fault = time.monotonic(), ""
        while not fault and (not runs or time.monotonic() - start < SECONDS_EACH):
            # The sides take turns to go first, and so to find the compilers' files on the disk.
            order = (inside, outside) if len(runs) % 2 == 0 else (outside, inside)
            outcomes = {side: attempt(project, side) for side in order}
            runs.append((outcomes[outside], outcomes[inside]))
            fault = judge(*runs[-1])
        best = [min(pair[side].seconds for pair in runs) for side in (0, 1)]
        row(project.name, project.kind, fault or "Same", *best)
        totals = [total + each for total, each in zip(totals, best)]
        faults += bool(fault)
    row("All", "", f"{len(chosen) - faults} of {len(chosen)} same", *totals)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
