"""A clock that stands still until a test moves it, and a disk that does not answer."""

import contextlib
import fcntl
import mmap
import os
import time

import pytest

from .machine import FIXTURES
from .processes import state, wait_until

SECOND, MINUTE, HOUR = 1000, 60_000, 3_600_000
# The words of `dial` in tests/fixtures/clock.c.
STOPPED, OFFSET, COUNT, SLEEPERS = range(4)
THREADS_MAX = 1024


class Clock:
    """Every process that the machine starts from now on follows it, and so do their keepers."""

    def __init__(self, machine):
        if os.environ.get("SONBAL_SANITIZED") == "tsan":
            pytest.skip("ThreadSanitizer goes around a preloaded clock")
        machine.cap_mib = 256
        path = machine.folder / "clock"
        path.write_bytes(bytes(8 * (SLEEPERS + 2 * THREADS_MAX)))
        with open(path, "r+b") as file:
            self.words = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self.words[STOPPED] = HOUR
        preloaded = f"{FIXTURES}/clock.so {FIXTURES}/hang.so"
        machine.environment.update(TEST_CLOCK=str(path), LD_PRELOAD=preloaded)

    def waiters(self):
        """How many threads have ever waited by this clock."""
        return self.words[COUNT]

    def settle(self):
        """Returns once each thread that keeps time has seen this one, and has gone to sleep."""

        def rests(index):
            thread, seen = self.words[SLEEPERS + 2 * index :][:2]
            now = state(thread)
            return now in (None, "Z", "T", "t") or now == "S" and seen >= self.words[STOPPED]

        # One may hand work to another that has been looked at already.
        for _ in range(3):
            for index in range(self.waiters()):
                wait_until(lambda: rests(index), "a thread to rest")

    def move(self, milliseconds):
        self.words[STOPPED] += milliseconds

    def skip(self, milliseconds):
        """What is under way sets its timers first, and those that are due go off."""
        self.settle()
        self.move(milliseconds)
        self.settle()

    def reach(self, milliseconds, waits):
        """Skips to a limit. One millisecond before it, waits() must still be true."""
        self.skip(milliseconds - 1)
        assert waits(), f"it was over before {milliseconds} ms"
        self.move(1)

    def run(self):
        """From here on it keeps pace with the real clock."""
        if self.words[STOPPED]:
            self.words[OFFSET] = self.words[STOPPED] - int(time.monotonic() * 1000)
            self.words[STOPPED] = 0

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.run()


@pytest.fixture
def clock(machine):
    with Clock(machine) as stopped:
        yield stopped


@contextlib.contextmanager
def hung(path):
    """Under a Clock, a look at `path` hangs. Gives a function that waits for so many looks."""
    gate = path.with_name(path.name + ".hang")
    with open(gate, "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        try:
            yield lambda count=1: wait_until(lambda: gate.stat().st_size >= count, "a look")
        finally:
            gate.unlink()
