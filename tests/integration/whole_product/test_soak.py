"""One server under mixed calls from all three connectors at once, and then with every slot taken.

`./dev soak` runs it at full size, and shows what it measured.
"""

import contextlib
import json
import os
import random
import shutil
import statistics
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.machine import FULL, SANITIZED, SONBAL
from support.mcp import LEGACY, MODERN, Result, decode
from support.openai import Rig
from support.origins import allow
from support.processes import descendants, descriptor_count, file_kinds, memory_kib, read_proc, state, wait_until
from support.sandbox import CANARY, passes, put, rule, sandboxed
from support.trees import is_resting, keepers, launchers
from support.web import PING_BODY, PING_HEADERS, endpoint_of

CALLS, ROUNDS, JOBS, HOUSES = (100_000, 10, 256, 5) if FULL else (400, 2, 24, 2)
# The tunnel opens a connection for an answer only when its others are busy.
TUNNEL_CONNECTIONS = 9
MEMORY_SLACK_KIB = 1024
JOBS_SLACK_KIB = 256
CHANGES = 1000 if FULL else 10
# The C library keeps up to 235 KiB of freed blocks, and gathers those slowly.
LAUNCHER_SLACK_KIB = 384


def save(path, **settings):
    put(path.with_name(uuid.uuid4().hex), json.dumps(settings)).rename(path)


class User:
    """A client with a workspace of its own. Each step checks the exact answers that it gets."""

    jobs_started = 0

    def __init__(self, machine, client, seed):
        self.machine, self.client, self.chance = machine, client, random.Random(seed)
        self.root = machine.folder / f"user-{seed}"
        self.calls = 0
        put(self.root / "secret")
        # Other tests check the schemas, which would take most of the time here.
        client.result = self.result
        client.rotate(self.root)

    def result(self, number):
        self.calls += 1
        return Result(self.client.reply(number)["result"])

    def text(self):
        return self.chance.randbytes(self.chance.choice([1, 100, 8000])).hex()

    def ping(self):
        assert self.client.call("ping")["slots"]["total"] == JOBS

    def run(self):
        text = self.text()
        assert self.client.run("cat", stdin=text).out == text

    def read(self):
        text = self.text()
        assert decode(self.client.read(put(self.root / "file", text))["content"]).decode() == text

    def err(self):
        self.client.run("true", timeout_ms=-1).assert_error("invalid_arguments")
        self.client.read("missing").assert_error("not_found")
        assert self.client.run("no-such-program")["status"] == "launch_failed"

    def time_out(self):
        assert self.client.run("sleep", "100", timeout_ms=1)["status"] == "timed_out"

    def follow(self, job, status, output):
        User.jobs_started += 1
        before = User.jobs_started
        ending = self.client.finish(job)
        if ending["status"] == "expired":
            assert User.jobs_started - before > 24, "too few jobs have finished since"
        else:
            assert (ending["status"], ending.out) == (status, output), ending

    def job(self):
        text = self.text()
        self.follow(self.client.start("cat", stdin=text), "exited", text)

    def cancel_job(self):
        job = self.client.start("sleep", "100")
        assert self.client.cancel(job)["status"] == "cancelling"
        self.follow(job, "cancelled", "")

    def cancel_run(self):
        note = put(self.root / "pid", "")
        number = self.client.begin_run("sh", "-c", "setsid sleep 100 & echo $! > pid; wait")
        self.calls += 1
        pid = int(wait_until(note.read_text, "the run to start"))
        self.withdraw(number)
        wait_until(lambda: state(pid) is None, "the run to end")

    def withdraw(self, number):
        self.client.notify("notifications/cancelled", {"requestId": number})

    def reload(self):
        hosts = [f"{self.chance.random()}.example.net" for _ in range(self.chance.randint(1, 20))]
        save(self.machine.config / "sandbox.json", enabled=False, rules=[allow(*hosts)])
        policy = self.root / ".sonbal/sandbox.json"
        for hidden, output in ("secret", ""), ("file", CANARY):
            save(policy, enabled=True, rules=[rule("fs_read", "deny", hidden)])
            result = self.client.run("cat", "secret")
            assert (result.get("sandboxed"), result.out) == (True, output), result
        save(policy, enabled=False)

    def disconnect(self):
        """Standard input cannot come back, so this client only breaks off a message."""
        self.client.write(PING_BODY[: self.chance.randint(1, 15)] + b"\n")
        assert self.client.receive()["error"]["code"] == -32700

    def work(self, enough):
        """Takes whole shuffled decks of steps, so that every round has every kind."""
        deck = [self.ping] * 12 + [self.run] * 24 + [self.read] * 24 + [self.job] * 4
        deck += [self.err, self.cancel_job, self.cancel_run] * 2
        deck += [self.time_out, self.reload, self.disconnect]
        while True:
            self.chance.shuffle(deck)
            for step in deck:
                step()
            if enough():
                return


class HttpUser(User):
    def withdraw(self, number):
        if self.client.revision == MODERN:
            self.client.wires.pop().hang_up()
        else:
            super().withdraw(number)

    def disconnect(self):
        endpoint = self.client.endpoint
        request = endpoint.request()
        endpoint.connect().send(request[: self.chance.randint(0, len(request))]).hang_up()
        if self.client.session:
            headers = self.client.headers({})
            assert endpoint.ask(headers, b"", "DELETE /mcp HTTP/1.1").status == 204
            self.client.session = None
            self.client.initialize()


class TunnelUser(User):
    def withdraw(self, number):
        self.client.waiting.pop()
        super().withdraw(number)

    def disconnect(self):
        self.client.tunnel.hang_up()


@contextlib.contextmanager
def pinging(machine, endpoint):
    """Pings 20 times a second, from a process that Python's lock cannot delay. Gives the times."""
    headers = {**PING_HEADERS, "Authorization": f"Bearer {endpoint.token}"}
    saved = put(machine.folder / "headers", "".join(f"{k}: {v}\n" for k, v in headers.items()))
    command = ["curl", "-sS", "--rate", "20/s", "-H", f"@{saved}", "--json", PING_BODY]
    command += ["-w", "%{stderr}%{http_code} %{time_total}\n", endpoint.url + "#[1-10000000]"]
    record, times = machine.folder / "pings", []
    with open(record, "w") as file:
        curl = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=file, env={})
    try:
        wait_until(record.read_text, "the first ping")
        yield times
        # A ping that was never answered would only have stopped the record.
        count = record.read_text().count("\n")
        wait_until(lambda: record.read_text().count("\n") > count, "one more ping")
    finally:
        curl.kill()
        curl.wait()
    for line in record.read_text().split("\n")[:-1]:
        assert line.startswith("200 "), line
        times.append(float(line.split()[1]) * 1000)


def at_rest(server):
    """Every slot is back and only keepers are left. Returns what the server and a keeper hold."""
    wait_until(lambda: server.slots_used() == 0, "every slot to be returned")
    wait_until(lambda: descendants(server.pid) == keepers(server), "only keepers to be left")
    held = []
    for pid in keepers(server):
        with contextlib.suppress(OSError, StopIteration):  # An idle keeper may leave.
            held.append((memory_kib(pid, "RssAnon"), descriptor_count(pid)))
    return {
        "KiB": memory_kib(server.pid, "RssAnon"),
        "descriptors": descriptor_count(server.pid) - len(held),
        "keeper KiB": max(memory for memory, _ in held),
        "keeper descriptors": max(descriptors for _, descriptors in held),
    }


def assert_flat(first, last, *memories):
    assert last["descriptors"] <= first["descriptors"] + TUNNEL_CONNECTIONS
    assert last["keeper descriptors"] == first["keeper descriptors"]
    for memory in memories:
        assert SANITIZED or last[memory] <= first[memory] + MEMORY_SLACK_KIB


def fill_every_slot(users):
    clients = [users[number % len(users)].client for number in range(JOBS)]
    jobs = [client.start("sh", "-c", "setsid sleep 900 & wait") for client in clients]
    assert {job["status"] for job in jobs} == {"running"}
    for user in users:
        assert user.client.slots_used() == JOBS
        user.client.start("true").assert_error("execution_busy", JOBS)
    for client, job in zip(reversed(clients), jobs):
        assert client.cancel(job)["status"] == "cancelling"


@pytest.mark.soak
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to count the server's descriptors")
def test_mixed_calls_and_a_full_house_leave_nothing_behind(machine):
    machine.configure("sonbal", max_work_slots=JOBS)
    machine.configure("http", port=0)
    with Rig(machine, check=None) as rig:
        rig.configure()
        launcher = ["sh", "-c", 'exec "$@" 3<"$0"', rig.key_file, SONBAL]
        connectors = ["--connector", "stdio", "--http", "--connector", "openai"]
        server = machine.serve(*connectors, launcher=launcher)
        rig.callback(server.close)
        endpoint = endpoint_of(machine, server)
        users = [
            User(machine, server, 1),
            HttpUser(machine, endpoint.client(MODERN), 2),
            HttpUser(machine, endpoint.client(LEGACY[-1]), 3),
            TunnelUser(machine, rig.client, 4),
        ]
        rounds = []

        def enough():
            return sum(user.calls for user in users) >= CALLS * (len(rounds) + 1) / ROUNDS

        with pinging(machine, endpoint) as times, ThreadPoolExecutor(len(users)) as threads:
            for _ in range(ROUNDS):
                list(threads.map(lambda user: user.work(enough), users))
                rounds.append(at_rest(server))
                print(f"after {[user.calls for user in users]} calls: {rounds[-1]}", flush=True)
            houses = []
            for _ in range(HOUSES):
                fill_every_slot(users)
                houses.append(at_rest(server))
                print(f"after {JOBS} jobs at once: {houses[-1]}", flush=True)
    slow = statistics.quantiles(times, n=100, method="inclusive")[-1]
    print(f"{len(times)} pings, in ms: median {statistics.median(times):.2f}, ", end="")
    print(f"99th percentile {slow:.1f}, longest {max(times):.1f}")
    assert_flat(rounds[0], rounds[-1], "KiB", "keeper KiB")
    assert_flat(rounds[0], houses[-1], "keeper KiB")
    # The first full house may take more than mixed calls ever did. The others must reuse that.
    assert SANITIZED or houses[-1]["KiB"] <= houses[0]["KiB"] + JOBS_SLACK_KIB
    assert not FULL or max(times) < 1000


def launcher_at_rest(server, launcher):
    def steady_kinds():
        kinds = file_kinds(launcher)
        return is_resting(launcher) and state(launcher) == "S" and kinds == file_kinds(launcher) and kinds

    # The next command's socket and sandbox are made a few milliseconds after the last call.
    time.sleep(0.1)
    kinds = wait_until(steady_kinds, "the launcher to rest")
    files = (read_proc(launcher, f"fdinfo/{name}") for name in os.listdir(f"/proc/{launcher}/fd"))
    return {
        "KiB": memory_kib(launcher, "RssAnon"),
        "descriptors": kinds.total() - kinds["socket"],
        "watches": sum(file.count(b"inotify wd") for file in files),
        "mounts": read_proc(launcher, "mountinfo").count(b"\n"),
        "server's descriptors": descriptor_count(server.pid),
    }


@pytest.mark.soak
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to count the launcher's descriptors")
def test_a_launcher_stays_the_same_size_while_hidden_files_and_rules_come_and_go(machine):
    """No name is used twice, so whatever is remembered of a name that has gone adds up."""
    root, rounds = machine.root, []
    hidden = ["**/*.pem", "links/*"]
    (root / "links").mkdir()
    server = sandboxed(machine, rule("fs_read", "deny", *hidden))
    passes(server, "true")
    [launcher] = launchers(server)
    for number in range(CHANGES):
        name = f"{number:0200}"
        files = [put(root / path) for path in (f"{name}.pem", f"{name}/deep/key.pem", f"{name}.linked")]
        files.append(root / "links" / name)
        files[-1].symlink_to(files[-2])
        dangling = root / "links" / f"{name}.dangling"
        dangling.symlink_to(root / f"{name}.missing")
        if number % 5 == 0:
            files.append(put(root / f"{name}.named"))
            rules = [rule("fs_read", "deny", *hidden, files[-1])]
            save(machine.config / "sandbox.json", enabled=True, rules=rules)
        assert passes(server, f"cat {' '.join(map(str, files))} || echo ran") == "ran\n"
        assert server.read(files[0].name)["status"] == "path_refused"
        for file in *files, dangling:
            file.unlink()
        shutil.rmtree(root / name)
        if (number + 1) % (CHANGES // ROUNDS) == 0:
            passes(server, "true")
            assert server.read("missing")["status"] == "not_found"
            rounds.append(launcher_at_rest(server, launcher))
            print(f"after {number + 1} changes: {rounds[-1]}", flush=True)
    grown = rounds[-1].pop("KiB") - rounds[0].pop("KiB")
    # The sandbox of a spare process that is out of date is closed a moment after the last call.
    wait_until(lambda: all(launcher_at_rest(server, launcher)[key] <= n for key, n in rounds[0].items()), "no growth")
    assert SANITIZED or grown <= LAUNCHER_SLACK_KIB
