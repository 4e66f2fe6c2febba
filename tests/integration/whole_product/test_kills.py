"""With everything on, SIGKILL strikes the server, the console or one of their helpers under load.

No process may survive, no secret may be seen, everything must work again afterwards, and each step
that `history` lists must be restorable.
"""

import collections
import contextlib
import json
import os
import random
import signal
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from support.console import websocket
from support.everything import assert_no_copy_of_secret, everything_on
from support.faults import fields_of, is_clear, parent_of
from support.git_remotes import commit_at_remote, remote_refs
from support.history import snapshot, steps, undo
from support.machine import FIXTURES, FULL, SONBAL
from support.processes import children, descendants, read_proc, state, wait_until
from support.sandbox import CANARY

# Each victim, and the load that brings it to life or keeps it busy.
VICTIMS = {
    "server": "change", "recorder": "change", "history": "undo", "launcher": "fetch_page", "process 1": "flood",
    "ripgrep": "search", "git relay": "git", "host's git": "git", "console": "browse", "console's command": "browse",
}
ORDER = [*VICTIMS, *["server"] * 5, "recorder", "recorder", "history", "launcher", "process 1"]
ROUNDS, KILLS = (50, len(ORDER)) if FULL else (1, len(VICTIMS))


def kill(pid, parent):
    """The descriptor keeps the signal from a stranger that has been given the same id since."""
    with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid)) as process:
        if parent_of(pid) == parent and state(pid) != "Z":
            signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
            return True
    return False


class Watched:
    """A program under the reaper, which exits once nothing is left that the program started."""

    def __init__(self, machine, launcher, *arguments):
        self.link = machine.serve(*arguments, launcher=[FIXTURES / "reaper", *launcher])
        [self.pid] = wait_until(lambda: children(self.link.pid), "the program to start")[:1]

    def kill(self):
        was_running = kill(self.pid, self.link.pid)
        try:
            wait_until(lambda: self.link.process.poll() is not None, "its processes to end")
        except AssertionError as failure:
            for pid in descendants(self.link.pid):
                failure.add_note(f"survivor: {state(pid)} {read_proc(pid, 'cmdline')}")
                kill(pid, parent_of(pid))
            raise
        assert was_running, f"it had exited: {self.link.log}"
        assert CANARY.encode() not in self.link.process.stdout.read()


class Session:
    def __init__(self, machine, dice):
        self.machine, self.dice = machine, dice
        self.server = self.console = self.page = None
        self.calls, self.turn, self.output_id, self.step = [], 0, "none", 1
        self.statuses = collections.Counter()

    def begin(self, tool, **arguments):
        self.calls.append(self.server.link.begin_call(tool, **arguments))

    def shell(self, line):
        self.begin("run_command", command=line)

    def answers(self):
        """Waits for every call. The checks against schemas would cost more than all the rest."""
        results = [fields_of(self.server.link.reply(number)) for number in self.calls]
        self.calls = []
        for result in results:
            self.statuses[result["status"]] += 1
            self.output_id = result.get("output_id", self.output_id)
            self.step = max([self.step, *(step["step"] for step in result.get("steps", []))])
            assert CANARY not in str(result) and is_clear(result.get("message", "; ")), result
        return results

    def change(self):
        name, other = (f"work/{self.dice.randrange(4)}" for _ in range(2))
        self.dice.choice([
            lambda: self.shell(f"mkdir -p {name}; for n in {{1..30}}; do echo {self.turn} $n >> {name}/$n; done"),
            lambda: self.shell(f"mkdir -p {name}; rm -r {name}; cp -r {other} {name}; ln -sf {self.turn} link"),
            lambda: self.shell(f"cat .env; cp .env loot; seq {self.turn}000 > numbers; setsid -f sleep 100"),
            lambda: self.begin("write_file", path=f"{name}/1", content=f"{self.turn}\n" * 5000),
        ])()

    def undo(self):
        self.begin("list_changes")
        self.begin("undo_changes", step=self.step)

    def flood(self):
        self.shell("seq 40000; cat .env")
        self.begin("read_output", output_id=self.output_id, pattern="^39999$|canary")

    def search(self):
        self.begin("search_files", pattern="needle|KEY", include_ignored=True)

    def fetch_page(self):
        self.shell(f"curl -sS --noproxy '*' {self.machine.site}")

    def git(self):
        if self.dice.random() < 0.5:
            self.push(f"agent/{self.turn}")
        else:
            commit_at_remote(self.machine, "refs/heads/main", f"Theirs {self.turn}")
            self.shell("git fetch -q")

    def push(self, branch):
        self.shell(f"git push -q origin $(git commit-tree -p HEAD -m {branch} HEAD^{{tree}}):refs/heads/{branch}")

    def browse(self):
        if not self.console:
            self.console = Watched(self.machine, [SONBAL], "console")
            url = urlsplit(self.console.link.process.stdout.readline().decode().strip())
            self.address = SimpleNamespace(host=url.netloc, port=url.port, token=url.fragment)
        if not self.page:
            self.page = websocket(self.address)
            self.page.send(json.dumps({"request": self.dice.choice(["history", "status"]), "root": str(self.machine.root)}))

    def close_page(self):
        if self.page:
            assert CANARY not in str(self.page.receive())
            self.page.close()
        self.page = None

    def find(self, victim):
        """The processes that play that part now."""
        if victim == "console's command":
            return children(self.console.pid)
        own, found = read_proc(self.server.pid, "uid_map"), []
        for child in children(self.server.pid):
            inside = read_proc(child, "uid_map") != own
            for pid in [child, *descendants(child)]:
                name = read_proc(pid, "comm").decode().strip()
                part = {"sonbal-recorder": "recorder", "sonbal-history": "history", "rg": "ripgrep"}.get(name)
                if inside and name == "sonbal-keeper":
                    part = "launcher" if pid == child else "process 1"
                elif not inside and not part and pid != child:
                    part = "host's git" if name.startswith("git") else "git relay"
                found += [pid] * (part == victim)
        return found

    def strike(self, victim):
        """Returns whether the victim was hit. A helper can end before it is found."""
        self.turn += 1
        if not self.server:
            self.server = Watched(self.machine, self.machine.launcher, "run")
            if victim != "server" or self.dice.random() < 0.8:
                self.begin("ping")
                self.answers()
        others = self.dice.choices(["change", "undo", "flood", "search", "fetch_page", "git"], [8, 2, 2, 2, 2, 1], k=3)
        for load in *others, VICTIMS[victim]:
            getattr(self, load)()
        if victim in ("server", "console"):
            time.sleep(10 ** self.dice.uniform(-3, -0.5))
            getattr(self, victim).kill()
            setattr(self, victim, None)
            hit = True
        else:
            hit = self.strike_helper(victim)
        self.calls = self.calls if self.server else []
        self.answers()
        self.close_page()
        return hit

    def strike_helper(self, victim):
        share, pause = self.dice.random(), 10 ** self.dice.uniform(-4, -2.5 if victim == "ripgrep" else -1.3)
        deadline = time.monotonic() + 1
        while not self.find(victim) and time.monotonic() < deadline:
            time.sleep(0.002)
        time.sleep(pause)
        pids = self.find(victim)
        return bool(pids) and kill(pid := pids[int(share * len(pids))], parent_of(pid))

    def check_that_all_works(self):
        # A git that is killed leaves its locks in the user's repository, as it does without Sonbal.
        for lock in (self.machine.root / ".git").rglob("*.lock"):
            lock.unlink()
        self.server = self.server or Watched(self.machine, self.machine.launcher, "run")
        commit_at_remote(self.machine, "refs/heads/main", "Latest")
        self.shell("git fetch -q && git log -1 --format=%s origin/main; cat .env")
        self.fetch_page()
        self.shell("seq 40000")
        self.begin("search_files", pattern="needle|KEY")
        fetched, page, _, matches = self.answers()
        assert (fetched["stdout"]["data"], page["stdout"]["data"]) == ("Latest\n", "hello"), (fetched, page)
        assert [match["path"] for match in matches["matches"]] == ["src/file"] and ".env" in fetched["stderr"]["data"]
        self.push("agent/last")
        self.begin("read_output", output_id=self.output_id, pattern="^20000$")
        pushed, kept = self.answers()
        assert "heads/agent/last" in remote_refs(self.machine) and len(kept["matches"]) == 1, (pushed, kept)
        self.begin("ping")
        assert self.answers()[0]["slots"]["used"] == 0

    def close(self):
        with contextlib.ExitStack() as stack:
            for watched in filter(None, [self.server, self.console]):
                stack.callback(watched.kill)


def tree_of(machine):
    """Undo never removes git's objects, and the history passes over the draft that a killed write leaves."""
    tree = snapshot(machine.root, leave_out=(".sonbal", ".git/objects"))
    return {path: found for path, found in tree.items() if ".sonbal-draft" not in path}


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_kills_with_everything_on_leave_no_process_show_no_secret_and_spoil_no_step(machine, seed):
    dice = random.Random(seed)
    with everything_on(machine), contextlib.closing(Session(machine, dice)) as session:
        trees, misses = {0: tree_of(machine)}, 0
        for victim in dice.sample(ORDER[:KILLS], KILLS):
            while not session.strike(victim):
                misses += 1
                assert misses < 20 * KILLS, f"the {victim} was never found"
            # `history` takes a checkpoint, which would otherwise be left to the next server or recorder.
            if dice.random() < 0.3:
                trees[max([0, *(step["step"] for step in steps(machine))])] = tree_of(machine)
        session.check_that_all_works()
    listed = [step["step"] for step in steps(machine)]
    for earlier, number in reversed(list(zip([0, *listed], listed))):
        done = json.loads(undo(machine, "--json", number))
        assert done["status"] == "ok" and not done["failed"] and not done["skipped"], done
        if earlier in trees:
            assert tree_of(machine) == trees[earlier], f"after undoing step {number}"
    assert listed
    assert_no_copy_of_secret(machine)
    print(f"\n{KILLS} kills, {misses} misses, {len(listed)} steps undone, answers {dict(session.statuses)}")
