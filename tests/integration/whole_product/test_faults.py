"""One system call fails, in the server, a keeper or bubblewrap, during a whole conversation.

Each step must then be right, or be a clear error and be right when repeated. Nothing may leak or
survive, and the sandbox must not open.
"""

import collections
import contextlib
import functools
import os
import time

import pytest
from support import faults
from support.faults import KEEPER, SERVER, Exited, Point, Saboteur, ask, is_clear
from support.host_tools import grant
from support.machine import FULL, SONBAL, Machine
from support.openai import Rig, tool_call
from support.origins import REMOTE, Origin, allow
from support.processes import children, file_kinds, wait_until
from support.project import write_rules
from support.sandbox import CANARY, listing, put, rule
from support.trees import is_resting, launchers
from support.web import endpoint_of

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to look into the server")


def explains(result):
    # Where the sandbox cannot see that a path is still protected, it ends the command.
    return is_clear(result.get("message", "")) or "Start it again." in result["text"]


class Conversation:
    def __init__(self, machine, origin, saboteur):
        self.machine, self.origin, self.saboteur, self.server = machine, origin, saboteur, saboteur.server
        self.error = None
        self.calls_at_start = None
        self.held = None

    def ask(self, tool, **arguments):
        return ask(self.server, tool, **arguments)

    def call(self, tool, **arguments):
        result = self.ask(tool, **arguments)
        assert CANARY not in str(result), result
        return result

    def step(self, attempt, is_right, is_error=explains):
        result = attempt()
        if not is_right(result):
            assert self.saboteur.struck and not self.error and is_error(result), result
            self.error = result
            result = attempt()
            assert is_right(result), (self.error, result)
        return result

    def expect(self, status, tool, **arguments):
        return self.step(lambda: self.call(tool, **arguments), lambda r: r["status"] == status)

    def settle(self):
        """Brings the server to a state in which its descriptors can be counted.

        A timer makes the next command's socket 1 ms after a call. Two turns of the loop later it has run.
        """
        time.sleep(0.005)
        self.call("ping")
        self.call("ping")

    def holdings(self):
        """The descriptors of the server and its launcher, once nothing runs; or None.

        Those that lead to idle keepers and spare processes are left out.
        """
        helpers, found = children(self.server.pid), launchers(self.server)
        keepers = [pid for pid in helpers if pid not in found and faults.name_of(pid) == KEEPER]
        idle = all(not children(pid) and file_kinds(pid).total() == 4 for pid in keepers)
        if not (idle and len(found) <= 1 and all(map(is_resting, found))):
            return None
        # The server opens an inotify descriptor for the policy once a command has run for a while, and
        # one for questions. It keeps both.
        watching = min(2, list(faults.files_of(self.server.pid)).count("anon_inode:inotify"))
        held = file_kinds(self.server.pid) - collections.Counter(socket=len(helpers), anon_inode=watching)
        for pid in found:
            held.update({f"launcher's {kind}": n for kind, n in file_kinds(pid).items() if kind != "socket"})
        return held

    def check_what_is_left(self):
        """Runs once the server has gone."""


class TunnelConversation(Conversation):
    def __init__(self, machine, rig, saboteur):
        super().__init__(machine, None, saboteur)
        self.tunnel = rig.tunnel
        self.polls_when_taken = self.cut = None
        take_batch = self.tunnel.take_batch

        def note_and_take(limit):
            if self.tunnel.queue:
                self.polls_when_taken = len(self.tunnel.seen("poll"))
            return take_batch(limit)

        self.tunnel.take_batch = note_and_take

    def was_cut(self):
        """The poll that took the command is followed by one on another connection."""
        polls = self.tunnel.seen("poll")[self.polls_when_taken - 1 :] if self.polls_when_taken else []
        return len({poll.peer for poll in polls[:2]}) == 2

    def ask(self, tool, **arguments):
        tunnel, self.polls_when_taken = self.tunnel, None
        name = tunnel.send(tool_call(tool, **arguments))["request_id"]

        def has_exited():
            return self.server.process.poll() is not None

        # The service hands out a command once, so one in a reply that cannot be read is lost.
        def may_be_lost():
            return self.saboteur.struck and self.saboteur.target.call == "recvfrom" and self.was_cut()

        wait_until(lambda: name in tunnel.answers or has_exited() or may_be_lost(), "an answer")
        if name in tunnel.answers:
            return faults.fields_of(tunnel.answers[name]["resp_json"])
        if has_exited():
            raise Exited
        return {"status": "disconnected"}

    def step(self, attempt, is_right):
        return super().step(attempt, is_right, lambda r: r["status"] == "disconnected" or explains(r))

    def settle(self):
        """How many connections stay open varies, so all are cut. One that has leaked still counts."""
        tunnel = self.tunnel
        self.cut = {call.peer for call in tunnel.calls}
        tunnel.hang_up()
        tunnel.wait(lambda: tunnel.seen("poll")[-1].peer not in self.cut, "no new poll came")

    def holdings(self):
        """Without the sockets, once those are just the new connections: the cut may repeat a post."""
        held = super().holdings()
        # Each connection has a duplicate and libcurl's socket pair. One more is the control socket.
        if held and held.pop("socket", 0) == 4 * len({call.peer for call in self.tunnel.calls} - self.cut) + 1:
            return held

    def check_what_is_left(self):
        files = [path for folder in (self.machine.state, self.machine.root) for path in folder.rglob("*")]
        stored = [path.read_bytes() for path in files if path.is_file()]
        posted = [call.body for call in self.tunnel.calls]
        assert self.tunnel.key not in str([self.server.log, stored, posted])


def prints(text):
    return lambda result: result.get("exit_code") == 0 and result["stdout"]["data"] == text


def holds(text):
    return lambda result: result["status"] == "ok" and result["content"]["data"] == text


def talk_plainly(talk):
    root = str(talk.machine.root)
    operation = talk.expect("prepared", "rotate_workspace_token", root=root)["operation_id"]
    rotated = talk.expect("rotated", "rotate_workspace_token", root=root, operation_id=operation)

    def tool(name, **arguments):
        return lambda: talk.call(name, workspace_token=rotated["workspace_token"], **arguments)

    def cancelled_job():
        job = tool("start_process", argv=["sleep", "100"])()
        if job["status"] != "running":
            return job
        talk.call("cancel_process", job_id=job["job_id"])
        return talk.call("poll_process", job_id=job["job_id"], wait_ms=20000, wait_for="exit")

    talk.step(tool("run_process", argv=["cat", "-", "file"], stdin="in ", cwd="src"), prints("in old"))
    talk.step(tool("run_process", argv=["setsid", "-f", "sleep", "100"]), prints(""))
    talk.step(tool("read_file", path="src/file"), holds("old"))
    talk.step(tool("read_file", path="src/file", start_line=1), holds("old"))
    talk.step(cancelled_job, lambda result: result["status"] == "cancelled")


def talk_in_sandbox(talk):
    script = f"""for file in .env {talk.machine.folder}/shown/*.key /etc/private/key; do
        [ ! -s $file ] || echo {CANARY} $file; done
        for file in .git/commondir .sonbal/rules.json; do true >> $file && echo {CANARY} $file; done
        echo done"""
    talk.step(lambda: talk.call("run_process", argv=["sh", "-c", script]), prints("done\n"))


def talk_about_files(talk):
    file = talk.machine.root / "src/file"

    def change(before, after, tool, **arguments):
        def attempt():
            file.write_text(before)
            result = talk.call(tool, path="src/file", **arguments)
            assert file.read_text() in ([after] if result["status"] == "ok" else [before, after])
            assert listing(file.parent) == ["file", "link"]
            return result

        talk.step(attempt, lambda result: result["status"] == "ok")

    change("old", "new", "write_file", content="new")
    change("a b", "a c", "edit_file", old_string="b", new_string="c")
    talk.expect("path_refused", "read_file", path="src/link")
    talk.step(
        lambda: talk.call("list_directory", path="src"),
        lambda result: [each["type"] for each in result.get("entries", [])] == ["file", "symlink"],
    )


def talk_to_the_outside(talk):
    def is_error(result):
        return explains(result) or is_clear(result["stderr"]["data"])

    def fetch():
        return talk.call("run_process", argv=["curl", "-sS", "--fail-with-body", talk.origin.url + "/hello"])

    # A connection that is cut cannot say why.
    talk.step(fetch, prints("hello"), lambda result: result.get("exit_code") or is_error(result))
    talk.step(lambda: talk.call("run_process", argv=["greet"]), prints("hello\n"), is_error)


def talk_over_http(talk):
    if "1 log lines were dropped\nsonbal: http: the bearer token" in talk.server.log:
        return  # It was the line with the port that could not be written.
    web = endpoint_of(talk.machine, talk.server)

    def ping():
        try:
            return {"status": web.ask().status}
        except ConnectionError:
            return {"status": "disconnected"}

    talk.step(ping, lambda result: result["status"] == 200, lambda result: result["status"] == "disconnected")


def talk_through_tunnel(talk):
    tunnel, root = talk.tunnel, str(talk.machine.root)
    operation = talk.expect("prepared", "rotate_workspace_token", root=root)["operation_id"]
    token = talk.expect("rotated", "rotate_workspace_token", root=root, operation_id=operation)
    runs = put(talk.machine.root / "runs", "")
    tags = (f"run-{number}" for number in range(3))

    def run(script):
        argv = ["sh", "-c", f"echo {next(tags)} >> runs; env > environment; {script}"]
        return talk.call("run_process", workspace_token=token["workspace_token"], argv=argv)

    talk.step(lambda: run("echo hello"), prints("hello\n"))
    # Its answer takes several records of TLS.
    talk.step(lambda: run("printf %020000d 0"), prints("0" * 20000))
    talk.saboteur.armed = False
    ran = runs.read_text().split()
    assert len(ran) == len(set(ran)), "a command ran twice"
    owed = [name for name, command in tunnel.commands.items() if any(tag in str(command) for tag in ran)]
    tunnel.wait(lambda: set(owed) <= set(tunnel.answers), "a command ran, and was not answered")


SCENARIOS = {
    "plain": talk_plainly,
    "sandbox": talk_in_sandbox,
    "files": talk_about_files,
    "outside": talk_to_the_outside,
    "http": talk_over_http,
    "tunnel": talk_through_tunnel,
}
PARTS = dict.fromkeys(SCENARIOS, 4) | {"sandbox": 8}


def start(machine, origin, scenario, target):
    put(machine.root / "src/file", "old")
    if scenario == "plain":
        return Saboteur(machine, target=target)
    if scenario == "http":
        machine.configure("http", port=0)
        return Saboteur(machine, "--connector", "stdio", "--connector", "http", target=target)
    for path in machine.root / ".env", machine.root / "private.pem", machine.folder / "shown/a.key":
        put(path)
    put(machine.root / ".git/config", "")
    put(machine.root / ".git/objects/keep", "")
    (machine.root / "src/link").symlink_to("../private.pem")
    write_rules(machine)
    shown = machine.folder / "shown"
    hidden = rule("fs_read", "deny", machine.root / ".env", shown / "*.key")
    rules = [rule("fs_read", "allow", shown), hidden]
    if scenario == "outside":
        rules.append(allow(origin.target))
        grant(machine, "greet", "echo hello")
    machine.configure("sandbox", enabled=True, rules=rules)
    # A small /etc of its own, with a file that only root can read.
    etc = machine.folder / "etc"
    put(etc / "private/key").chmod(0o600)
    put(etc / "passwd", f"root:x:0:0::{machine.home}:/bin/sh\n")
    launcher = ["unshare", "-m", "sh", "-c", 'mount -n --bind $0 /etc && exec "$@"', etc, SONBAL]
    return Saboteur(machine, "run", target=target, launcher=launcher)


def begin(stack, machine, origin, scenario, target):
    if scenario != "tunnel":
        return Conversation(machine, origin, start(machine, origin, scenario, target))
    rig = stack.enter_context(Rig(machine))
    rig.configure()
    arguments = "--connector", "openai", "--credential-file", rig.key_file
    # Loading the system's certificates is most of a start.
    saboteur = Saboteur(machine, *arguments, target=target, env={"SSL_CERT_FILE": os.devnull})
    return TunnelConversation(machine, rig, saboteur)


def rests(talk, usual):
    """A count is wrong if a descriptor opens or closes while it is made, so two in a row must agree."""
    earlier, talk.held = talk.held, talk.holdings()
    return talk.held and talk.held == earlier and talk.held <= (usual or talk.held)


def converse(scenario, origin, target, usual=None):
    with contextlib.ExitStack() as stack:
        machine = stack.enter_context(contextlib.closing(Machine()))
        talk = begin(stack, machine, origin, scenario, target)
        hold(talk, scenario, usual)
    return talk


def hold(talk, scenario, usual):
    saboteur, server = talk.saboteur, talk.server
    try:
        try:
            talk.step(lambda: talk.call("ping"), lambda result: "slots" in result)
            talk.calls_at_start = set(saboteur.points.copy())
            SCENARIOS[scenario](talk)
            saboteur.armed = False
            assert talk.call("ping")["slots"]["used"] == 0
            talk.settle()
            wait_until(lambda: rests(talk, usual), "nothing to be left")
        except Exited:
            assert server.wait() == 1 and saboteur.struck and is_clear(server.log), server.process
            talk.error = {"status": "exit", "message": server.log}
        finally:
            saboteur.armed = False
            saboteur.close()
        talk.check_what_is_left()
    except BaseException as failure:
        failure.add_note(f"struck: {saboteur.struck}\nheld: {talk.held}, usually {usual}\nlog: {server.log}")
        raise


def choose(scenario, dry_run):
    """Each call on a pipe, a socket or nothing; and of those on one path, the first and the last."""
    points = dry_run.saboteur.points
    if scenario in ("files", "outside"):
        # The start, and all that a probe does too, is the same as in the scenario "sandbox".
        return [group[0] for group in faults.groups_of(points) if group[0] not in dry_run.calls_at_start]
    # A keeper does not know which connector its task came from.
    chosen = faults.first_and_last(points)
    return [point for point in chosen if scenario != "tunnel" or point.program == SERVER]


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    with Origin(tmp_path_factory.mktemp("origin"), REMOTE) as origin:
        yield origin


@functools.cache
def usual_holdings(scenario, origin):
    return converse(scenario, origin, Point(SERVER, "execve", 0)).held


def strike(scenario, origin, point):
    """Returns the status of the error, or "absorbed" if no step showed one."""
    talk = converse(scenario, origin, point, usual_holdings(scenario, origin))
    return "missed" if not talk.saboteur.struck else talk.error["status"] if talk.error else "absorbed"


SAMPLES = [
    ("plain", Point(SERVER, "epoll_create1"), "exit"),
    ("plain", Point(SERVER, "pipe2"), "exit"),
    ("plain", Point(SERVER, "timer_create"), "exit"),
    ("plain", Point(SERVER, "read", 1, "stdio.so"), "exit"),
    ("plain", Point(SERVER, "writev"), "exit"),
    ("plain", Point(SERVER, "pipe2", 4), "execution_failed"),
    ("plain", Point(SERVER, "socketpair"), "execution_failed"),
    # libuv opens the first, with the control socket.
    ("plain", Point(SERVER, "openat", 2, "/dev/null"), "execution_failed"),
    ("plain", Point(SERVER, "vfork"), "execution_failed"),
    ("plain", Point(SERVER, "execveat"), "execution_failed"),
    # The next call's pipe gets the number of the lost keeper's socket.
    ("plain", Point(SERVER, "sendmsg"), "execution_failed"),
    ("plain", Point(SERVER, "write", 1, "pipe:"), "execution_failed"),
    ("plain", Point(SERVER, "write", 1, "events.jsonl"), "absorbed"),
    ("plain", Point(KEEPER, "recvmsg"), "execution_failed"),
    ("plain", Point(KEEPER, "write", 1, "socket:"), "execution_failed"),
    ("plain", Point(KEEPER, "vfork"), "launch_failed"),
    ("plain", Point(KEEPER, "execve"), "launch_failed"),
    ("plain", Point(KEEPER, "openat", 1, "/proc/self"), "absorbed"),
    ("plain", Point(KEEPER, "pread64"), "read_failed"),
    ("sandbox", Point(KEEPER, "sendmsg"), "absorbed"),
    ("sandbox", Point("bwrap", "openat", 1, "/ns"), "absorbed"),
    ("sandbox", Point(KEEPER, "openat", 1, "/etc/private"), "absorbed"),
    # What could not be looked at is not taken to be absent.
    ("sandbox", Point(KEEPER, "openat", 1, "/shown"), "sandbox_unavailable"),
    ("sandbox", Point(KEEPER, "getdents64", 1, "/shown"), "sandbox_unavailable"),
    ("sandbox", Point(KEEPER, "newfstatat", 1, "/.git/objects"), "sandbox_unavailable"),
    ("files", Point(KEEPER, "readlinkat", 1, "/link"), "read_failed"),
    ("files", Point(KEEPER, "newfstatat", 1, "/src/link"), "read_failed"),
    ("files", Point(KEEPER, "renameat2", 1, "/src/"), "write_failed"),
    ("outside", Point(SERVER, "accept4"), "exited"),
    ("http", Point(SERVER, "eventfd2", 2), "exit"),
    ("tunnel", Point(SERVER, "connect"), "absorbed"),
    # The thread that looks up the service's address cannot hand it over.
    ("tunnel", Point(SERVER, "sendto"), "absorbed"),
    ("tunnel", Point(SERVER, "sendto", 6), "absorbed"),
]


@pytest.mark.parametrize("scenario, point, outcome", SAMPLES, ids=faults.label_of)
def test_a_failed_call_is_a_clear_error_that_leaves_nothing(origin, scenario, point, outcome):
    assert strike(scenario, origin, point) == outcome


@pytest.mark.soak
@pytest.mark.skipif(not FULL, reason="./dev soak runs it")
@pytest.mark.parametrize("scenario, part, count", faults.in_parts(PARTS))
def test_each_call_fails_in_turn(origin, scenario, part, count):
    points = faults.part_of(choose(scenario, converse(scenario, origin, None)), part, count)
    faults.sweep(f"{scenario}-{part}of{count}", points, functools.partial(strike, scenario, origin))
