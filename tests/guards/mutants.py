"""Builds Sonbal without each guard of support/guard_table.py, and requires its test to fail.

Arguments choose the entries whose test or group contains one of them. The checkout is never
edited: the builds are made in a copy of the sources, in build/guards.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from support.guard_table import GROUPS
from support.guards import SOURCE, Guard, apply_edits, locate_tests, read_sources

COPY = SOURCE / "build/guards/source"
BUILD = COPY / "build"
# A build without a guard may leave processes or open connections, so its test gets a process
# table and a network of its own.
ISOLATED = ["unshare", "--pid", "--net", "--mount-proc", "--kill-child"]
ISOLATED += ["sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]
WORKERS = int(os.environ.get("JOBS", "4")) or 1


class BuildError(Exception):
    pass


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise BuildError(done.stdout[-3000:] + done.stderr[-3000:])
    return done.stdout


def copy_sources() -> None:
    """Writes or removes only the files that differ, so that the next build is incremental."""
    listed = run("git", "-C", SOURCE, "ls-files", "-zco", "--exclude-standard").split("\0")
    names = {name for name in listed if (SOURCE / name).is_file()}
    for copy in [path for path in COPY.rglob("*") if BUILD not in path.parents and path.is_file()]:
        if str(copy.relative_to(COPY)) not in names:
            copy.unlink()
    for name in names:
        original, copy = SOURCE / name, COPY / name
        if not (copy.exists() and copy.read_bytes() == original.read_bytes()):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(original, copy)


def build(destination: Path, edited: dict[str, str]) -> Path:
    """Installs a build that has the edited files, and returns its prefix."""
    originals = {name: (COPY / name).read_text() for name in edited}
    try:
        for name, text in edited.items():
            (COPY / name).write_text(text)
        run("ninja", "-C", BUILD)
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", destination)
    finally:
        for name, text in originals.items():
            (COPY / name).write_text(text)
    return destination / "usr/local"


def run_tests(prefix: Path, *arguments: str) -> list[tuple[str, str, str]]:
    """Returns the name, the outcome and the first line of the message of each case."""
    report = prefix / "report.xml"
    command = [*ISOLATED, sys.executable, "-m", "pytest", f"--junitxml={report}", *arguments]
    environment = {**os.environ, "SONBAL_PREFIX": str(prefix), "CI": ""}
    folder = COPY / "tests/integration"
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 1) or not report.exists():
        return [("pytest", "error", done.stdout[-3000:] + done.stderr[-3000:])]
    cases = []
    for case in ElementTree.parse(report).iter("testcase"):
        message = case[0].get("message", "").partition("\n")[0][:160] if len(case) else ""
        cases.append((case.get("name", ""), case[0].tag if len(case) else "passed", message))
    return cases


def try_without(guard: Guard, prefix: Path, test: str) -> bool:
    """An error in a fixture, or a test that only ran out of time, does not count as a failure."""
    cases = run_tests(prefix, "-x", test)
    shutil.rmtree(prefix)
    _, outcome, message = cases[-1]
    noticed = outcome == "failure" and "Timeout >" not in message
    print(f"{'ok' if noticed else 'NOT NOTICED'}: {guard}\n    {outcome}: {message}", flush=True)
    return noticed


def check(guards: list[Guard], scratch: Path) -> bool:
    sources, places = read_sources(COPY), locate_tests(COPY)
    tests = {guard.test: f"{places[guard.test][0]}::{guard.test}" for guard in guards}
    cases = run_tests(build(scratch / "whole", {}), f"-n{WORKERS}", *tests.values())
    unsound = [case for case in cases if case[1] in ("failure", "error")]
    for name, _, message in unsound:
        print(f"FAILS WITH EVERY GUARD IN PLACE: {name}\n    {message}", flush=True)
    passed = {name.partition("[")[0] for name, outcome, _ in cases if outcome == "passed"}
    passed -= {name.partition("[")[0] for name, _, _ in unsound}
    trials: list[Future[bool]] = []
    with ThreadPoolExecutor(WORKERS) as pool:
        for number, guard in enumerate(guards):
            if guard.test not in passed:
                print(f"NOT TRIED, since its test did not pass: {guard}", flush=True)
                continue
            try:
                prefix = build(scratch / str(number), apply_edits(guard, sources))
            except (BuildError, LookupError) as error:
                print(f"NOT BUILT: {guard}\n{error}", flush=True)
            else:
                trials.append(pool.submit(try_without, guard, prefix, tests[guard.test]))
    noticed = sum(trial.result() for trial in trials)
    print(f"{noticed} of {len(guards)} tests failed without their guard, as they must")
    return noticed == len(guards)


def main(words: list[str]) -> str | None:
    guards = [
        guard
        for group, members in GROUPS.items()
        for guard in members
        if not words or any(word in group or word in guard.test for word in words)
    ]
    if not guards:
        return "no entry has that in its test or group; see tests/integration/support/guard_table.py"
    if os.geteuid() != 0:
        return "this needs root, to isolate the builds that lack a guard; use sudo"
    COPY.mkdir(parents=True, exist_ok=True)
    with open(COPY.parent / "lock", "w") as lock, tempfile.TemporaryDirectory() as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.chmod(scratch, 0o755)
        copy_sources()
        if not (BUILD / "build.ninja").exists():
            run("meson", "setup", "--buildtype=plain", "-Dtests=true", BUILD, COPY)
        return None if check(guards, Path(scratch)) else "some guards are not shown to be tested"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
