"""With everything on, one system call fails in the server, the console or one of their helpers.

The step must be right or give an error with a cure, and be right when repeated. One server takes
every failure of one kind of call, so whatever they leak adds up, and is counted at the end.
"""

import contextlib
import os
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from support import faults
from support.console import websocket
from support.everything import assert_no_copy_of_secret, everything_on
from support.faults import SERVER, Point, Repeater, ask, is_clear
from support.git_remotes import commit_at_remote, remote_refs
from support.history import undo
from support.machine import FULL, Machine
from support.processes import file_kinds, wait_until
from support.sandbox import CANARY

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to look into the server")

RECORDER, HISTORY, CONSOLE = "sonbal-recorder", "sonbal-history", "sonbal-console"
RELAY = "exe"  # git's helper is started as /proc/PID/exe.


class Refusal(Exception):
    """An error that a user would see. `cut` is for a lost connection or a gap, which names no cure."""

    def __init__(self, text, cut=False):
        super().__init__(text)
        self.is_explained = cut or is_clear(text)


class Scene(contextlib.ExitStack):
    """Each of its steps raises a Refusal, or checks that its outcome is right."""

    def __init__(self, machine, name):
        super().__init__()
        self.machine, self.turn, self.step = machine, 0, getattr(self, name)
        self.programs = PROGRAMS[name]

    def open(self, target):
        self.enter_context(everything_on(self.machine, "path"))
        if CONSOLE in self.programs:
            self.machine.serve("run").request("ping")
            self.saboteur = self.enter_context(contextlib.closing(Repeater(self.machine, "console", target=target)))
            url = urlsplit(self.saboteur.server.process.stdout.readline().decode().strip())
            self.address = SimpleNamespace(host=url.netloc, port=url.port, token=url.fragment)
        else:
            saboteur = Repeater(self.machine, "run", target=target, launcher=self.machine.launcher)
            self.saboteur = self.enter_context(contextlib.closing(saboteur))
            self.shell("true")
        self.step()

    def call(self, tool, **arguments):
        result = ask(self.saboteur.server, tool, **arguments)
        assert CANARY not in str(result), result
        if result["status"] not in ("ok", "exited"):
            raise Refusal(result["text"])
        return result

    def shell(self, line, may_be_cut=False):
        result = self.call("run_command", command=line, timeout_ms=100_000)
        if result["exit_code"] != 0:
            raise Refusal(result["text"], may_be_cut)
        return result

    def record(self):
        self.turn += 1
        self.shell(f"echo {self.turn} >> src/file")

    def undo(self):
        with self.saboteur.sparing():
            file = self.machine.root / "src/file"
            before = file.read_text()
            self.record()
            number = self.call("list_changes")["steps"][-1]["step"]
        assert f"+{self.turn}\n" in self.call("list_changes", step=number)["diff"]
        self.call("undo_changes", step=number)
        assert file.read_text() == before

    def output(self):
        run = self.shell("seq 9000")
        if "output_id" not in run:
            raise Refusal(run["text"])
        page = self.call("read_output", output_id=run["output_id"], start_line=5000, line_count=1)
        found = self.call("read_output", output_id=run["output_id"], pattern="^5000$")
        if "the disk was full" in page["text"] + found["text"]:
            raise Refusal("the result names the gap and its cause", cut=True)
        assert page["content"]["data"] == "5000\n" and [each["line"] for each in found["matches"]] == [5000]

    def search(self):
        found = self.call("search_files", pattern="needle|KEY")
        assert [each["path"] for each in found["matches"]] == ["src/file"], found

    def network(self):
        # A resolver asks again after a query that was lost.
        fetch = f"RES_OPTIONS=timeout:1 curl -sS -m 20 --noproxy '*' {self.machine.site}"
        assert self.shell(fetch, may_be_cut=True)["stdout"]["data"] == "hello"

    def git(self):
        self.turn += 1
        commit_at_remote(self.machine, "refs/heads/main", f"Theirs {self.turn}")
        new = "$(git commit-tree -p origin/main -m Mine HEAD^{tree})"
        result = self.shell(f"git fetch -q && git push -q origin {new}:refs/heads/agent/{self.turn}"
                            " && git log -1 --format=%s origin/main", may_be_cut=True)
        assert result["stdout"]["data"] == f"Theirs {self.turn}\n" and f"heads/agent/{self.turn}" in remote_refs(self.machine)

    def console(self):
        try:
            with contextlib.closing(websocket(self.address)) as page:
                replies = [page.ask("overview"), page.ask("history", root=str(self.machine.root)), page.ask("events")]
        except ConnectionError as error:
            raise Refusal(str(error), cut=True) from None
        if None in replies:
            raise Refusal("the connection was closed", cut=True)
        overview, history, _ = replies
        if "problem" in str(overview):
            raise Refusal("the page shows that, and asks again", cut=True)
        if not history["succeeded"]:
            raise Refusal(history["messages"])
        assert len(overview["servers"]) == 1 and '"steps"' in history["output"], replies

    def strike(self, point):
        with self.saboteur.aiming(point, self.programs):
            try:
                self.step()
                return "absorbed" if self.saboteur.struck else "missed"
            except Refusal as refusal:
                assert self.saboteur.struck and refusal.is_explained, f"{self.saboteur.struck}: {refusal.args[0]!r}"
            except BaseException as failure:
                failure.add_note(f"struck: {self.saboteur.struck}")
                raise
        try:
            self.step()
        except Refusal as refusal:
            raise AssertionError(f"a second try failed after {self.saboteur.struck}: {refusal.args[0]!r}") from None
        return "error"


# Whose calls are failed in each step. test_faults.py fails those of the sandbox and of the relay's server.
PROGRAMS = {
    "record": {RECORDER},
    "undo": {HISTORY},
    "output": {SERVER},
    "search": {SERVER},
    "network": {SERVER},
    "git": {RELAY},
    "console": {CONSOLE},
}


@contextlib.contextmanager
def opened(name, target):
    with contextlib.closing(Machine()) as machine:
        with Scene(machine, name) as scene:
            scene.open(target)
            pid = scene.saboteur.server.pid
            held = file_kinds(pid).total()
            yield scene
            # It may since have kept a spare keeper, a watch and a file of output.
            wait_until(lambda: file_kinds(pid).total() <= held + 4, "its descriptors to be closed")
            assert name == "console" or ask(scene.saboteur.server, "ping")["slots"]["used"] == 0
        if name in ("record", "undo"):
            undo(machine, "--since", 1)
            assert (machine.root / "src/file").read_text() == "needle\n"
        assert_no_copy_of_secret(machine)


SAMPLES = [
    ("record", Point(RECORDER, "pwrite64"), "absorbed"),
    ("undo", Point(HISTORY, "renameat"), "error"),
    ("search", Point(SERVER, "pipe2"), "error"),
]


@pytest.mark.parametrize("name, point, outcome", SAMPLES, ids=faults.label_of)
def test_a_helpers_failed_call_is_a_clear_error_and_loses_nothing(name, point, outcome):
    with opened(name, point) as scene:
        assert scene.strike(point) == outcome


@pytest.mark.soak
@pytest.mark.skipif(not FULL, reason="./dev soak runs it")
@pytest.mark.parametrize("name", PROGRAMS)
def test_each_call_of_a_helper_fails_in_turn(name):
    runs = []
    with opened(name, None) as scene:
        for _ in range(3):
            with scene.saboteur.aiming(None, scene.programs):
                scene.step()
            runs.append(scene.saboteur.points)
    # Some calls are made only now and then. A server that cannot write its replies exits.
    steady = {point: on for point, on in runs[-1].items() if all(point in run for run in runs) and point.call != "writev"}
    points = faults.first_and_last(steady)
    scenes = {}

    def strike(point):
        if point.call not in scenes:
            stack.close()
            scenes[point.call] = stack.enter_context(opened(name, point))
        return scenes[point.call].strike(point)

    with contextlib.ExitStack() as stack:
        faults.sweep(name, sorted(points, key=lambda point: point.call), strike)
