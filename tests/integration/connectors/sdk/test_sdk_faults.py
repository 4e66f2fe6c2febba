"""Connectors that break the SDK's rules, in a server and under `sonbal connectors check`."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.machine import FIXTURES, PREFIX
from support.processes import wait_until, with_marker

INVALID, STALE, WRONG_THREAD = 2, 3, 6
PARTS = """#include <sonbal/connector.h>
static enum sonbal_result start(const struct sonbal_host *h, const struct sonbal_settings *s, void **p)
{ return h->request_shutdown(h, SONBAL_OK), SONBAL_OK; }
static void reply(void *state, const struct sonbal_output *output) {}
"""
RAW = "const struct sonbal_connector sonbal_connector = "
BAD_DESCRIPTORS = {
    "exports no symbol sonbal_connector": "",
    "ABI version 2": RAW + '{sizeof sonbal_connector, 2, "bad", 0, start, reply};',
    "too short": 'const uint32_t two[] __asm__("sonbal_connector") = {8, 1};',
    "name is not valid": 'SONBAL_CONNECTOR(.name = "../x", .start = start, .on_reply = reply);',
    "sonbal.json is": 'SONBAL_CONNECTOR(.name = "sonbal", .start = start, .on_reply = reply);',
    "has no on_reply": 'SONBAL_CONNECTOR(.name = "bad", .start = start);',
    "undefined symbol: missing": "void missing(void *);\n"
    'SONBAL_CONNECTOR(.name = "bad", .start = start, .on_reply = reply, .stop = missing);',
}
MISUSES = {
    "client closed twice": (STALE, "client_close: the client handle is stale"),
    "stale client": (STALE, "submit: the client handle is stale"),
    "invented handle": (STALE, "client_pause: the client handle is stale"),
    "handle of another kind": (STALE, "timer_cancel: the handle is stale"),
    "timer cancelled twice": (STALE, "timer_cancel: the handle is stale"),
    "watch closed twice": (STALE, "watch_close: the handle is stale"),
    "request abandoned twice": (STALE, "abandon: the request handle is stale"),
    "descriptor watched twice": (INVALID, "watch_open: the descriptor has a watch already"),
    "wrong thread": (WRONG_THREAD, "timer_start: it was called from another thread"),
    "short message": (INVALID, "submit: the message is malformed"),
    "no message": (INVALID, "submit: the message is malformed"),
}


def build(machine, text):
    plugin = machine.folder / "built.so"
    command = ["cc", "-xc", "-shared", "-fPIC", f"-I{PREFIX}/include", "-o", plugin, "-"]
    subprocess.run(command, input=PARTS + text, text=True, check=True)
    return plugin


@pytest.fixture
def faulty(machine):
    """A copy of the plugin, whose path marks every process that has loaded it."""
    return shutil.copy(FIXTURES / "faulty.so", machine.folder)


def check(machine, plugin, fault=""):
    return machine.sonbal("connectors", "check", plugin, env={"FAULT": fault})


def verdicts(done):
    """What the check printed, without its cures and with single spaces."""
    return [" ".join(line.split()) for line in done.stdout.splitlines() if line[0] != " "]


def serve_beside_stdio(machine, faulty, fault):
    server = machine.ready("--connector", "stdio", "--connector", faulty, env={"FAULT": fault})
    wait_until(lambda: "has run" in server.log, "the connector to run")
    return server


@pytest.mark.parametrize("message", BAD_DESCRIPTORS)
def test_a_bad_descriptor_is_refused_by_name(machine, message):
    plugin = build(machine, BAD_DESCRIPTORS[message])
    served, checked = machine.sonbal("--connector", plugin), check(machine, plugin)
    assert served.returncode == checked.returncode == 1
    assert message in served.stderr and str(plugin) in served.stderr
    (verdict,) = verdicts(checked)
    assert verdict.startswith("failed load:") and message in verdict


@pytest.mark.parametrize(
    "descriptor",
    [
        RAW + '{offsetof(struct sonbal_connector, on_notification), 1, "old", 0, start, reply, '
        ".destroy = (void (*)(void *))1};",
        'const struct { struct sonbal_connector now; long later[9]; } all __asm__("sonbal_connector")'
        ' = {{sizeof all, 1, "new", 0, start, reply}, {1}};',
    ],
    ids=["shorter", "longer"],
)
def test_only_the_members_that_both_sides_know_are_read(machine, descriptor):
    assert machine.sonbal("--connector", build(machine, descriptor)).returncode == 0


SLOW_START = """#include <time.h>
static const struct sonbal_host *host;
static double began;
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}
static void expired(void *context) { host->request_shutdown(host, now() - began < 0.05); }
static enum sonbal_result slow(const struct sonbal_host *h, const struct sonbal_settings *s, void **p) {
    nanosleep(&(struct timespec){0, 60000000}, 0);
    host = h, began = now();
    return h->timer_start(h, UINT64_MAX, expired, 0, 0) || h->timer_start(h, 50, expired, 0, 0);
}
SONBAL_CONNECTOR(.name = "slow", .start = slow, .on_reply = reply);
"""


def test_a_timer_is_never_early_even_after_a_slow_callback(machine):
    done = machine.sonbal("--connector", build(machine, SLOW_START))
    assert (done.returncode, done.stderr) == (0, "")


def test_a_failed_start_ends_the_server_and_nothing_else_is_called(machine, faulty):
    arguments = ["--http", "--port", "0", "--connector", faulty]
    done = machine.sonbal(*arguments, env={"FAULT": "start fails"})
    assert done.returncode == 1 and "the faulty connector did not start" in done.stderr
    assert "faulty:" not in done.stderr and "doctor" not in done.stderr
    assert "no checks of its own" in machine.sonbal("doctor", "--connector", faulty).stdout


@pytest.mark.parametrize("fault", MISUSES)
def test_a_misused_call_is_named_and_has_no_effect(machine, faulty, fault):
    result, message = MISUSES[fault]
    server = serve_beside_stdio(machine, faulty, fault)
    assert f"result {result}\n" in server.log and message in server.log
    assert server.run("echo", "served").out == "served\n"


@pytest.mark.parametrize(
    "fault, status, message",
    [
        ("stop never finishes", 0, "the faulty connector did not finish its stop"),
        ("stop hangs", 1, "the shutdown did not finish in 2 s"),
        ("destroy hangs", 1, "the shutdown did not finish in 2 s"),
    ],
)
def test_a_stop_that_never_finishes_leaves_no_process(machine, faulty, fault, status, message):
    server = serve_beside_stdio(machine, faulty, fault)
    job = server.start("sh", "-c", "echo up; sleep 100; :", faulty)
    assert server.call("poll_process", job_id=job["job_id"], wait_ms=20000).out == "up\n"
    server.process.terminate()
    assert server.wait() == status and message in server.log
    assert not with_marker(faulty)


@pytest.mark.parametrize("name", ["stdio", "http", "unix.so", "faulty.so", "threaded.so"])
def test_the_check_passes_a_sound_connector(machine, name):
    machine.configure("http", port=0)
    done = check(machine, FIXTURES / name if "." in name else name)
    steps = ["load", "exports", "start", "run", "stop", "destroy", "unload"]
    assert [line.split(":")[0] for line in verdicts(done)] == [f"ok {step}" for step in steps]
    assert done.returncode == 0


def test_the_check_names_each_broken_rule_and_leaves_no_process(machine, faulty):
    expected = {
        "callback hangs": "failed run: it hung for 5 s",
        "start hangs": "failed start: it hung for 5 s",
        "load hangs": "failed load: it hung for 5 s",
        "stop hangs": "failed stop: it blocked until",
        "destroy hangs": "failed destroy: it blocked until",
        "process left": "failed exit: a process was left running",
        "load crashes": "failed load: it crashed with SIGABRT",
        "start crashes": "failed start: it crashed with SIGABRT",
        "start exits": "failed start: it ended the process",
        "start fails": "failed start: start failed",
        "callback crashes": "failed run: it crashed with SIGABRT",
        "gives up": "failed run: it asked for a shutdown",
        "signal handler": "failed run: it changed how SIGUSR2 is handled",
        "stale client": "failed run: it made a call that the header forbids",
        "stop never finishes": "failed stop: the stop never finished",
        "stop crashes": "failed stop: it crashed with SIGABRT",
        "destroy crashes": "failed destroy: it crashed with SIGABRT",
        "thread left": "failed destroy: a thread was left running",
        "descriptor left": "warning destroy: descriptors were left open: 1",
        "unload crashes": "failed unload: it crashed with SIGABRT",
    }
    # Together, because the hangs would otherwise add up.
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda fault: check(machine, faulty, fault), expected))
    for (fault, verdict), done in zip(expected.items(), results):
        complaints = [line for line in verdicts(done) if not line.startswith("ok ")]
        assert len(complaints) == 1 and complaints[0].startswith(verdict), (fault, done.stdout)
        assert done.returncode == verdict.startswith("failed"), fault
    assert not with_marker(faulty)


def test_the_check_warns_of_other_exports(machine):
    text = 'int helper; SONBAL_CONNECTOR(.name = "loud", .start = start, .on_reply = reply);'
    done = check(machine, build(machine, text))
    assert "warning exports: it has 1 besides sonbal_connector, such as helper" in verdicts(done)
    assert done.returncode == 0
