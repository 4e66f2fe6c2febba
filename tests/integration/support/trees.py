"""The process-ownership matrix: each shape of tree, after each way of ending it.

To run it under another configuration, configure the machine and call check_ownership(). A tree is
known by a lock and by its program's name, so both work from outside a PID namespace.
"""

import contextlib
import fcntl
import os
import shutil
import signal
import uuid

from .machine import FIXTURES
from .processes import children, descendants, file_kinds, gate, read_proc, state, wait_for_file, wait_until, with_marker

KEEPER_SHAPES = ["kills_keeper", "stops_keeper"]
SHAPES = ["background", "setsid", "double_fork", "ignores_sigterm", "stopped", "chain"]
SHAPES += KEEPER_SHAPES


class Tree:
    """One run of tests/fixtures/tree.c in the workspace."""

    def __init__(self, machine, shape):
        self.shape = shape
        self.name = "t" + uuid.uuid4().hex[:14]
        self.path = machine.root / self.name
        self.argv = [f"./{self.name}", shape, self.name]
        shutil.copy(FIXTURES / "tree", self.path)

    def file(self, suffix):
        return self.path.with_suffix("." + suffix)

    def wait_ready(self):
        wait_for_file(self.file("ready"))
        assert self.alive()

    def alive(self):
        with open(self.file("lock")) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def remains(self):
        """Its processes, zombies included."""
        return with_marker(self.name, "comm")

    def kill(self):
        for pid in self.remains():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def assert_gone(self):
        assert not self.alive() and not self.remains()

    def wait_gone(self):
        wait_until(lambda: not self.alive() and not self.remains(), "the tree to be gone")

    def assert_ended(self, result, status):
        """A result is final only once the tree is gone."""
        self.assert_gone()
        if self.shape in KEEPER_SHAPES:
            assert result["status"] in (status, "execution_failed"), result
        else:
            assert (result["status"], result.is_error) == (status, False), result
            assert result["descendants_killed"] >= 1, result


def keepers(server):
    """Every keeper under the server."""
    return [pid for pid in descendants(server.pid) if read_proc(pid, "comm") == b"sonbal-keeper\n"]


def launchers(server):
    """The server's keepers that have joined a sandbox's user namespace."""
    own = read_proc(server.pid, "uid_map")
    direct = [pid for pid in children(server.pid) if read_proc(pid, "comm") == b"sonbal-keeper\n"]
    return [pid for pid in direct if read_proc(pid, "uid_map") not in (own, b"")]


def is_resting(launcher):
    """It has no task, and at most a spare process for commands and one for files. It needs root."""
    spares = children(launcher)
    waiting = all(not children(pid) and file_kinds(pid)["socket"] == 1 for pid in spares)
    # Two of its sockets lead to the server, and one to each spare process.
    return len(spares) <= 2 and waiting and file_kinds(launcher)["socket"] == 2 + len(spares)


def wait_exited(helpers):
    wait_until(lambda: all(state(pid) in (None, "Z") for pid in helpers), "the keepers to exit")


def by_exit(server, tree):
    run = server.begin_run(*tree.argv)
    tree.wait_ready()
    tree.file("exit").touch()
    tree.assert_ended(server.result(run), "exited")


def by_timeout(server, tree):
    # On a busy machine the time can be up before the tree has its shape.
    for timeout_ms in 200, 2000, 20000:
        result = server.run(*tree.argv, timeout_ms=timeout_ms)
        if tree.file("ready").exists():
            break
    tree.assert_ended(result, "timed_out")


def by_cancel(server, tree):
    job = server.start(*tree.argv)
    tree.wait_ready()
    assert server.cancel(job)["status"] == "cancelling"
    tree.assert_ended(server.finish(job), "cancelled")


def by_request_cancellation(server, tree):
    used = server.slots_used()
    run = server.begin_run(*tree.argv, timeout_ms=110000)
    tree.wait_ready()
    server.notify("notifications/cancelled", {"requestId": run})
    wait_until(lambda: server.slots_used() == used, "the slot to be free")
    tree.assert_gone()
    assert not server.answered(run)


def by_shutdown(server, tree, stop):
    server.start(*tree.argv)
    tree.wait_ready()
    helpers = keepers(server)
    stop()
    assert server.wait() == 0, server.log
    # The server must go within 2 s. On a machine too busy for that, it says what it left.
    if "has not ended yet" in server.log:
        tree.wait_gone()
    tree.assert_gone()
    wait_exited(helpers)


def by_eof(server, tree):
    by_shutdown(server, tree, server.process.stdin.close)


def by_sigterm(server, tree):
    by_shutdown(server, tree, server.process.terminate)


def by_sigkill(server, tree):
    job = server.start(*tree.argv)
    tree.wait_ready()
    if tree.shape == "kills_keeper":
        # With both keeper and server killed nobody is left to end a tree, so one goes first.
        server.cancel(job)
        server.finish(job)
    helpers = keepers(server)
    server.process.kill()
    assert server.wait() == -signal.SIGKILL
    tree.wait_gone()
    wait_exited(helpers)


ENDINGS = {
    "exit": by_exit,
    "timeout": by_timeout,
    "cancel": by_cancel,
    "request_cancellation": by_request_cancellation,
    "eof": by_eof,
    "sigterm": by_sigterm,
    "sigkill": by_sigkill,
}


def check_ownership(machine, shape, ending):
    """Nothing of the tree is left, and a job beside it that has an orphan of its own goes on."""
    tree = Tree(machine, shape)
    server = machine.ready()
    script = f"(setsid sleep 100 & echo $! > orphan); {gate('finish')}; kill $(cat orphan)"
    bystander = server.start("sh", "-c", script)
    wait_for_file(machine.root / "orphan")
    try:
        ENDINGS[ending](server, tree)
    except BaseException:
        tree.kill()
        raise
    if server.process.poll() is None:
        (machine.root / "finish").touch()
        result = server.finish(bystander)
        assert (result["status"], result["exit_code"]) == ("exited", 0), result
        assert server.slots_used() == 0
        wait_until(lambda: "Z" not in map(state, descendants(server.pid)), "zombies to be reaped")
