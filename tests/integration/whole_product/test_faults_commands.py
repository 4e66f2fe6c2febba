"""One system call fails during a command of the command line.

The command must do and print what it does when nothing fails, or name the cause and a cure. Each
stored file must be the old one or the new one, nothing may survive, and a second try must work.
"""

import collections
import contextlib
import functools
import json
import os
import re
import subprocess

import pytest
from support import faults
from support.faults import KEEPER, SERVER, Point, Saboteur, is_clear
from support.host_tools import grant, install, relay
from support.machine import FULL, SONBAL, Machine
from support.processes import wait_until
from support.project import write_rules
from support.sandbox import git, put, rule

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to look into the command")

OLD_KEY, NEW_KEY = "sk-test-old", "sk-test-new"
REQUEST = '{"jsonrpc":"2.0","id":1,"method":"ping"}\n'
# Process ids, times, and the random names of folders, records and questions.
VARYING = re.compile(r"sonbal-test-\w+|\b\d+-[\w-]{8,}|\b[0-9a-f]{8}\b|\d{3,}|(?<=server )\d+|\b\d+s\b")
# A record in the state folder is named for a hash of its path, which differs in each scene.
HASH = re.compile(r"-[0-9a-f]{16}\b")
DRAFT = re.compile(r"((?<=\.json)|(?<=credential)|(?<=-[0-9a-f]{16}))\.\w{6}$")
# Logs and locks, and what each start of a sandbox brings up to date.
UNCOMPARED = re.compile(r"/\.git/|/events[^/]*$|\.lock$|/state/(history|git-settings|user-settings|homes)/")


class Scene(contextlib.ExitStack):
    """A machine, with what a command needs there and what it could harm."""

    def __init__(self):
        super().__init__()
        self.machine = self.enter_context(contextlib.closing(Machine()))
        self.machine.environment["SONBAL_CREDENTIAL_DIR"] = str(self.machine.folder / "keys")
        self.machine.configure("sonbal", host_tools={"gh": False})
        self.arguments = []
        self.relay = self.caller = None
        self.struck = self.said = None

    def add_project(self):
        write_rules(self.machine)
        policy = {"enabled": True, "rules": [rule("fs_read", "deny", "notes")]}
        put(self.machine.root / ".sonbal/sandbox.json", json.dumps(policy))
        put(self.machine.root / ".sonbal/env/package/file")
        put(self.machine.root / "main.py", "")
        grant(self.machine, "deploy", "echo deployed", "--ask")
        install(self.machine, "greet", "echo hello")

    def add_new_project(self):
        root = self.machine.root
        for name in "main.py", ".env.tracked", "api/.env":
            put(root / name, "")
        git(self.machine, "init", "-q", "--template=")
        git(self.machine, "add", ".env.tracked")
        put(root / ".gitignore", ".env\n")
        # As in a repository of the user's own settings.
        put(self.machine.home / "dotfiles/sandbox.json", '{"enabled": false}').chmod(0o640)
        (self.machine.config / "sandbox.json").symlink_to(self.machine.home / "dotfiles/sandbox.json")

    def add_personal_settings(self):
        del self.machine.environment["SONBAL_CONFIG_DIR"]
        self.machine.state.mkdir(0o700)
        put(self.machine.home / ".config/sonbal/sonbal.json", '{"environment": {"WHOSE": "mine"}}')

    def add_no_mcp_sandbox(self):
        self.machine.configure("sandbox", enabled=False, mcpSandboxing=False)

    def add_key(self):
        put(self.machine.folder / "keys/credential", OLD_KEY).chmod(0o600)
        (self.machine.folder / "keys").chmod(0o700)

    def add_events(self):
        for name in "events.1.jsonl", "events.jsonl":
            put(self.machine.state / name, (json.dumps({"event": name, "path": "x" * 2000}) + "\n") * 3)

    def add_relay(self):
        self.relay, self.socket = self.enter_context(relay(self.machine))
        # One that hangs would keep its log open, and the sweep waiting.
        self.push(lambda kind, *_: self.relay.kill() if kind is subprocess.TimeoutExpired else None)

    def add_box(self):
        self.machine.environment["SONBAL_RELAY"] = str(self.socket)

    def add_question(self):
        shim = self.machine.folder / "deploy"
        shim.symlink_to(SONBAL)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        options = self.machine.options({"SONBAL_RELAY": str(self.socket)}, **quiet)
        self.caller = self.enter_context(subprocess.Popen([shim], **options))
        self.callback(self.caller.kill)
        [self.question] = wait_until(lambda: list(self.machine.state.glob("servers/*/approvals/*.json")), "a question")

    def add_its_id(self):
        self.arguments.append(self.question.stem)

    def events(self):
        files = self.machine.state.glob("events*")
        return [json.loads(line) for path in files for line in path.read_text().splitlines()]

    def observe(self):
        """Each stored file, and what has become of the other processes."""
        seen = {}
        if self.caller:
            seen["caller"] = "waiting" if self.question.exists() else self.caller.wait(20)
        if self.relay:
            # Once it has been told to stop, it answers no more.
            answers = self.machine.sonbal("tools", "list", env={"SONBAL_RELAY": str(self.socket)})
            seen["relay"] = "serving" if answers.returncode == 0 else self.relay.wait(20)
        for top in self.machine.root, self.machine.home, self.machine.config, self.machine.state, "keys":
            for path in (self.machine.folder / top).rglob("*"):
                if path.is_symlink():
                    seen[self.plain(path)] = self.plain(path.readlink())
                elif path.is_file() and not UNCOMPARED.search(str(path)):
                    seen[self.plain(path)] = oct(path.stat().st_mode), self.plain(self.contents(path))
        if (self.machine.root / ".git").exists():
            seen["git's settings"] = (self.machine.root / ".git/config").read_text()
        return seen

    def contents(self, path):
        """A policy's record knows its folders by inode, so the right inodes become their names."""
        text = path.read_text()
        for key, folder in ("project", self.machine.root), ("folder", self.machine.root / ".sonbal"):
            if path.parent.name == "policies" and folder.exists():
                text = re.sub(rf'"{key}":"[0-9a-f]+-{folder.stat().st_ino}"', f'"{key}":"{folder.name}"', text)
        return text

    def plain(self, text):
        if self.relay:
            text = re.sub(rf"\b{self.relay.pid}\b *", "PID ", str(text))
        text = HASH.sub("-HASH", str(text))
        return re.sub(" +", " ", VARYING.sub("N", text))


# `parts` are those of its Scene. `until` is the output after which it is stopped.
Command = collections.namedtuple("Command", "arguments parts input until", defaults=["", "", None])
COMMANDS = {
    "help": Command(["--help"]),
    "connectors": Command(["connectors"]),
    "connectors_check": Command(["connectors", "check", "stdio"]),
    "credential_set": Command(["credential", "set"], "key", NEW_KEY),
    "credential_check": Command(["credential", "check"], "key"),
    "exec": Command(["exec", "--", "sh", "-c", "echo $WHOSE; setsid -f sleep 100"], "personal_settings"),
    "wrap": Command(["wrap", "--", "cat"], "no_mcp_sandbox", REQUEST),
    "wrap_confined": Command(["wrap", "--", "cat"], "", REQUEST),
    "doctor": Command(["doctor"], "project"),
    "init": Command(["init", "--yes", "--no-install"], "new_project"),
    "rules": Command(["rules"], "project"),
    "status": Command(["status"], "project relay"),
    "release": Command(["release", "--yes"], "project relay"),
    "tools_add": Command(["tools", "add", "greet"], "project relay"),
    "tools_rm": Command(["tools", "rm", "deploy"], "project relay"),
    "tools_list": Command(["tools", "list", "--json"], "project"),
    "tools_list_on_box": Command(["tools", "list"], "project relay box"),
    "tools_request": Command(["tools", "request", "deploy", "--reason", "to ship"], "project relay box"),
    "approvals": Command(["approvals"], "project relay question"),
    "approve": Command(["approve"], "project relay question its_id"),
    "deny": Command(["deny"], "project relay question its_id"),
    "relay": Command(["relay", "--socket", "../socket"], "project", until="serving the grants"),
    "log": Command(["log"], "events"),
}
# Into how many parts the longer sweeps are cut.
LONG = {"init": 4, "doctor": 4, "status": 2}

Run = collections.namedtuple("Run", "status output log events stored saboteur")


def run(scene, command, target):
    folder = scene.machine.folder
    with open(put(folder / "input", command.input)) as stdin, open(folder / "output", "w") as stdout:
        options = {"stdin": stdin, "stdout": stdout, "target": target}
        saboteur = Saboteur(scene.machine, *command.arguments, *scene.arguments, **options)
    server = saboteur.server
    try:
        if command.until:
            # The call that failed may have been the one that wrote it.
            def is_ready():
                return command.until in server.log or str(server.log_path) in (saboteur.struck or "")

            wait_until(lambda: server.process.poll() is not None or is_ready(), "it to be ready")
            server.process.terminate()
        status = server.wait()
    finally:
        saboteur.armed = False
        scene.struck = scene.struck or saboteur.struck
        saboteur.close()
    events = [each["event"] for each in scene.events() if each.get("pid") == server.pid]
    output = scene.plain((folder / "output").read_text())
    return Run(status, output, scene.plain(server.log), events, scene.observe(), saboteur)


def open_scene(command):
    with contextlib.ExitStack() as stack:
        scene = stack.enter_context(Scene())
        for part in command.parts.split():
            getattr(scene, f"add_{part}")()
        stack.pop_all()
    return scene


NOWHERE = Point(SERVER, "execve", 0)


@functools.cache
def usual_run(name, target=NOWHERE):
    with open_scene(COMMANDS[name]) as scene:
        usual = run(scene, COMMANDS[name], target)
    assert usual.status == 0, usual
    return usual


def is_cleared_later(name):
    """A server's record and station, with its shims, which each later server puts right."""
    return re.search(r"/state/servers/(?!.*/approvals/)", name)


def is_record(name):
    """A record that a command keeps on the side. It may go on without, if it says so."""
    return re.search(r"/state/policies/|/folders\.json$", name)


def trusts_nothing(name, stored):
    """A repository's record that is unfinished or unsafe. The second try must put it right."""
    return "/state/repositories/" in name and stored.get(name, ("", None))[1] in ("", "1 unsafe\n")


def assert_explained(said, point, struck):
    assert is_clear(said) or "cure: " in said, "no cure"
    # A connection that is cut cannot say why. libuv keeps to itself why it cannot start.
    if point.program != KEEPER and "on socket:" not in struck and "raise the limit" not in said:
        assert os.strerror(faults.ERRORS[point.call]) in said, "no cause"


def judge(scene, command, point, usual):
    before, events_before = scene.observe(), scene.events()
    tried = run(scene, command, point)
    lines = (tried.output + tried.log).splitlines(True)
    scene.said = said = "".join(line for line in lines if line not in usual.output + usual.log)
    assert OLD_KEY not in said and NEW_KEY not in said
    assert all(each in scene.events() for each in events_before), "events were lost"
    differing = {name for name, _ in tried.stored.items() ^ usual.stored.items()}
    cautious = {name for name in differing if trusts_nothing(name, tried.stored)}
    for name in differing - cautious:
        is_leftover = is_cleared_later(name) and name not in before
        assert is_leftover or tried.stored.get(name) == before.get(name), f"{name} is neither old nor new"
    unrecorded = set(filter(is_record, differing)) if "cannot record" in said else set()
    if tried.status == 0:
        assert all(map(is_cleared_later, differing - unrecorded - cautious)), f"status 0, but {differing} differ"
    if (tried.status, tried.output, tried.events) == (0, usual.output, usual.events) and not unrecorded:
        outcome = "absorbed" if scene.struck else "missed"
    else:
        assert tried.status >= 0, "it crashed"
        assert_explained(said, point, scene.struck or "")
        # To show a problem is what `status` is for.
        assert tried.status or "warning" in said or command.arguments == ["status"], "status 0"
        outcome = "error" if tried.status else "warning"
    # What has been taken back or answered cannot be so again.
    if (outcome != "warning" or unrecorded or cautious) and (differing or (tried.status and before == usual.stored)):
        again = run(scene, command, NOWHERE)
        assert (again.status, again.stored) == (0, usual.stored), f"a second try failed: {again.log}"
    return outcome


def strike(name, point):
    usual = usual_run(name)
    with open_scene(COMMANDS[name]) as scene:
        try:
            return judge(scene, COMMANDS[name], point, usual)
        except BaseException as failure:
            failure.add_note(f"struck: {scene.struck}\nsaid: {scene.said}")
            raise


def calls_of(name):
    points = usual_run(name, None).saboteur.points
    return {point: VARYING.sub("N", HASH.sub("-N", DRAFT.sub(".N", subject))) for point, subject in points.items()}


def steadied(point, calls):
    """Counts a call among those on its own file, since threads and pipes vary how many others precede it."""
    _, is_ours, path = calls[point].partition("/N/")
    if not is_ours or "N" in path:
        return point
    earlier = [each for each in calls if each[:2] == point[:2] and each.ordinal <= point.ordinal]
    return point._replace(subject=f"/{path}", ordinal=sum(f"/{path}" in calls[each] for each in earlier))


def choose(name):
    """A command's own calls. test_faults.py fails those of keepers that make a sandbox."""
    start = calls_of("credential_check").items() if name != "credential_check" else []
    programs = [SERVER, KEEPER] if name in ("exec", "wrap") else [SERVER]
    calls = [each for each in calls_of(name).items() if each[0].program in programs and each not in start]
    # realpath reads each name of a path, and fails alike for all. The last one stands for them.
    own = {
        point: subject
        for (point, subject), (after, longer) in zip(calls, [*calls[1:], (NOWHERE, "")])
        if not (point.call == after.call == "readlink" and os.path.dirname(longer) == subject)
    }
    return [steadied(point, calls_of(name)) for point in faults.first_and_last(own)]


def at(call, subject="", ordinal=1):
    return Point(SERVER, call, ordinal, subject)


SAMPLES = [
    # Output that was lost, also where a later write succeeds.
    ("approve", at("write", "/output"), "error"),
    ("log", at("write", "/output"), "error"),
    ("wrap", at("write", "/output"), "error"),
    # What cannot be read is not taken to be empty or absent.
    ("wrap", at("read", "/input"), "error"),
    ("log", at("read", "/events.1.jsonl"), "error"),
    ("exec", at("newfstatat", "/.config/sonbal"), "error"),
    ("exec", at("newfstatat", "/project/.sonbal"), "error"),
    ("rules", at("openat2", "/project/.sonbal"), "absorbed"),
    ("approvals", at("getdents64", "/approvals"), "error"),
    ("release", at("openat", "/servers/"), "error"),
    ("release", at("getdents64", "/.sonbal"), "error"),
    ("tools_add", at("access", "/rules.json"), "error"),
    ("tools_add", at("newfstatat", "/bin/greet"), "error"),
    ("tools_rm", at("getdents64", "/relays"), "warning"),
    ("connectors", at("readlink", "/exe"), "error"),
    # Nor is a server taken for dead, and its files cleared away.
    ("approvals", at("openat", "/approvals/"), "error"),
    ("tools_add", at("openat", "/lock"), "warning"),
    # A later `init` would keep what a half-blind one wrote.
    ("init", at("getdents64", "/project"), "error"),
    ("init", at("setns"), "absorbed"),
    ("init", at("readlink", "/dotfiles/sandbox.json"), "error"),
    ("init", at("fchmod", "/dotfiles"), "error"),
    ("approve", at("rename"), "error"),
    ("credential_set", at("fsync"), "error"),
    ("tools_add", at("rename"), "error"),
    ("tools_add", at("clone3"), "warning"),
    # A record that is missing would protect nothing.
    ("rules", at("fsync", "/policies/"), "warning"),
    ("exec", at("fsync", "/folders.json"), "warning"),
    ("exec", at("newfstatat", "/home"), "warning"),
    ("exec", at("newfstatat", "/home/.config/sonbal", 2), "error"),
]


@pytest.mark.parametrize("name, point, outcome", SAMPLES, ids=faults.label_of)
def test_a_failed_call_is_named_and_loses_nothing(name, point, outcome):
    assert strike(name, point) == outcome


@pytest.mark.soak
@pytest.mark.skipif(not FULL, reason="./dev soak runs it")
@pytest.mark.parametrize("name, part, count", faults.in_parts(dict.fromkeys(COMMANDS, 1) | LONG))
def test_each_call_of_a_command_fails_in_turn(name, part, count):
    points = faults.part_of(choose(name), part, count)
    faults.sweep(f"{name}-{part}of{count}", points, functools.partial(strike, name))
