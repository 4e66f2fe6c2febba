"""The log answers "what did it do yesterday?": who ran what, when, and how it came to an end."""

import json
import signal
import time

import pytest

from support.events import await_event, events
from support.processes import wait_for_file


def test_a_run_leaves_a_trace_when_its_server_is_killed(machine, server):
    server.begin_run("sh", "-c", "touch ready; sleep 100", stdin="12345")
    wait_for_file(machine.root / "ready")
    started = await_event(machine, "run_started")
    server.process.send_signal(signal.SIGKILL)
    server.wait()
    assert (started["argv"][2], started["stdin_bytes"]) == ("touch ready; sleep 100", 5)
    assert [event["event"] for event in events(machine)] == ["server_started", "token_rotated", "run_started"]


def test_events_name_their_connector_client_and_job_and_tell_a_shutdown_from_a_cancel(machine):
    server = machine.serve()
    server.initialize()
    server.rotate(machine.root)
    cancelled, stopped = server.start("sleep", "100", label="first"), server.start("sleep", "100")
    server.cancel(cancelled)
    server.finish(cancelled)
    server.close()
    first, *middle, last = events(machine)
    assert (first["event"], first["connectors"]) == ("server_started", ["stdio"])
    assert (last["event"], last["cause"], last["signal"]) == ("server_stopped", "signal", "SIGTERM")
    assert {(event["connector"], event["client"]) for event in middle} == {("stdio", "test")}
    assert [[event.get(key) for key in ("event", "job_id", "label", "cause")] for event in middle] == [
        ["token_rotated", None, None, None],
        ["job_started", cancelled["job_id"], "first", None],
        ["job_started", stopped["job_id"], None, None],
        ["execution", cancelled["job_id"], "first", "cancel"],
        ["execution", stopped["job_id"], None, "shutdown"],
    ]
    assert server.token not in (machine.state / "events.jsonl").read_text()


def test_arguments_are_kept_whole_and_masked_on_every_line(machine, server):
    kept = {
        "cd app\nmake test\r\necho done": "cd app\nmake test\r\necho done",
        "cat >notes <<END\ntext\nEND": "cat >notes <<END\ntext\nEND",
        "a\nexport API_TOKEN=SECRET\nb": "a\nexport API_TOKEN=[masked]\nb",
        'PASSWORD="one\nSECRET"\nb': "PASSWORD=[masked]\nb",
        "mysql \\\n  -pSECRET db\nmkdir -p a": "mysql \\\n  -p[masked] db\nmkdir -p a",
        "tool --password \\\r\n  SECRET\nb": "tool --password \\\r\n  [masked]\nb",
        "curl -H Authorization: Basic SECRET\nb": "curl -H Authorization: [masked]\nb",
        "db:\n  password: |\n    SECRET\n  user: bob": "db:\n  password: [masked]\n  user: bob",
        "a\n-----BEGIN KEY-----\nSECRET\n-----END KEY-----\nb": "a\n[masked]\nb",
        "a\n-----BEGIN KEY-----\nSECRET": "a\n[masked]",
        "sudo -S make <<'END'\nSECRET\nEND\nb": "sudo -S make <<'END'\n[masked]\nEND\nb",
        "get https://host:80\nmail a@b": "get https://host:80\nmail a@b",
        "a:" * 60000: "a:" * 60000,
        "line\n" * 26000: "line\n" * 26000,
    }
    for text in kept:
        assert server.run("true", "-c", text)["exit_code"] == 0
    server.run("true", *["argument" * 3] * 4000)
    server.close()
    for kind in "run_started", "execution":
        *scripts, many = [event["argv"] for event in events(machine, kind)]
        assert [argv[2] for argv in scripts] == list(kept.values()) and len(many) == 4001


def shown(machine, *arguments, **options):
    done = machine.sonbal("log", "--json", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line)["event"] for line in done.stdout.splitlines()]


def store(machine, *lines):
    machine.state.mkdir()
    (machine.state / "events.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_log_filters_by_project(machine):
    store(
        machine,
        {"event": "here", "root": str(machine.root)},
        {"event": "sibling", "root": f"{machine.root}2"},
        {"event": "from above", "root": str(machine.folder), "cwd": "project/src"},
        {"event": "above", "root": str(machine.folder)},
        {"event": "no project"},
    )
    (machine.folder / "link").symlink_to(machine.root)
    for folder in ".", f"{machine.root}/", machine.folder / "link":
        assert shown(machine, "--cwd", folder) == ["here", "from above"]
    assert shown(machine, "--cwd", f"{machine.root}2") == ["sibling"], "its folder is gone"


def test_log_filters_by_time(machine):
    def ago(seconds):
        return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(time.time() - seconds))

    times = ["2020-03-01T23:30:00.000Z", "2020-03-02T09:00:00.500Z", ago(3 * 86400), ago(7000), ago(0)]
    store(machine, *({"event": number, "time": time} for number, time in enumerate(times)))
    firsts = {"2020-03-01": 0, "2020-03-02": 0, "2020-03-02 10:00": 1, "2020-03-02T09:00:00.500Z": 1,
              "2020-03-02T09:00:00.501Z": 2, "2020-03-02T04:00:01-05:00": 2, "@1583139600": 1, "1w": 2,
              "yesterday": 3, "2 hours ago": 3, "90m": 4}
    for since, first in firsts.items():
        assert shown(machine, "--since", since, env={"TZ": "CET-1"}) == list(range(first, 5)), since


@pytest.mark.parametrize("since", ["soon", "5", "2020-02-30", "2020-03-02 25:00", "03/02/2020", "2 months"])
def test_log_refuses_a_time_that_it_cannot_read(machine, since):
    done = machine.sonbal("log", "--since", since)
    assert done.returncode == 2 and "yesterday" in done.stderr


def test_log_leaves_out_doctors_probes(machine):
    old = {"v": 1, "event": "execution", "tool": "doctor", "argv": ["probe"]}
    store(machine, old)
    assert "workspace" in machine.sonbal("doctor").stdout
    assert events(machine) == [old] and machine.sonbal("log").stdout == ""
