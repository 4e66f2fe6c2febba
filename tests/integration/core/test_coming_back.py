"""What a client finds when it comes back: after its chat was lost, a takeover or a restart."""

import re
import signal

import pytest

from support.events import await_event
from support.mcp import MODERN
from support.project import locked

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"


def test_ping_lists_running_jobs_and_then_ended_ones_latest_first(machine, server):
    assert server.call("ping")["jobs"] == []
    failed = server.start("sh", "-c", "exit 3", label="nightly\nbackup")
    server.finish(failed)
    killed = server.start("sh", "-c", "kill -SEGV $$")
    server.finish(killed)
    running = server.start("sleep", "100", label="server")
    ping = server.call("ping")
    for job in ping["jobs"]:
        assert re.fullmatch(TIME, job["started"]) and job.pop("root") == str(machine.root)
        assert job.pop("started") <= job.pop("ended") if job["status"] != "running" else job.pop("started")
    assert ping["jobs"] == [
        {"job_id": running["job_id"], "label": "server", "argv": ["sleep", "100"], "status": "running"},
        {"job_id": killed["job_id"], "argv": ["sh", "-c", "kill -SEGV $$"], "status": "signaled", "signal": "SIGSEGV"},
        {"job_id": failed["job_id"], "label": "nightly\nbackup", "argv": ["sh", "-c", "exit 3"], "status": "exited",
         "exit_code": 3},
    ]
    [line] = [line for line in ping.text.splitlines() if failed["job_id"] in line]
    assert "backup" in line and "exited with code 3" in line
    assert server.run("true")["exit_code"] == 0, "looking needs no rotation"


@pytest.mark.parametrize("event_log", [True, False])
def test_ping_masks_a_password_in_a_jobs_command(machine, event_log):
    machine.configure("sonbal", event_log=event_log)
    server = machine.ready()
    assert "CANARY" in server.finish(server.start("echo", "--password", "CANARY")).out
    ping = server.call("ping")
    assert ping["jobs"][0]["argv"] == ["echo", "--password", "[masked]"] and "CANARY" not in ping.text


def test_ping_lists_every_job_however_long_their_commands_are(server):
    jobs = [server.start("nowhere", "x" * 100000)["job_id"] for _ in range(32)]
    listed = server.call("ping")["jobs"]
    assert [job["job_id"] for job in listed] == jobs[::-1] and all(job["truncated"] for job in listed)


def test_after_a_restart_a_poll_says_how_the_job_ended(machine, server):
    done, cut = server.start("sh", "-c", "exit 7"), server.start("sleep", "100")
    server.finish(done)
    server.close()
    later = machine.serve()
    ending = later.poll(done, cursor=done["cursor"], wait_ms=50000)
    assert (ending["status"], ending["exit_code"], ending["more"], ending.is_error) == ("exited", 7, False, False)
    assert "exited with code 7" in ending.text and "again" not in ending.text
    assert later.cancel(done)["status"] == "already_terminal"
    ending = later.poll(cut)
    assert ending["status"] == "cancelled" and "shutdown" in ending.text


@pytest.mark.parametrize("event_log", [True, False])
def test_a_job_whose_ending_is_not_on_record_is_unknown(machine, event_log):
    machine.configure("sonbal", event_log=event_log)
    server = machine.ready()
    job = server.start("sleep", "100")
    if event_log:
        await_event(machine, "job_started")
    server.process.send_signal(signal.SIGKILL)
    server.wait()
    answer = machine.serve().poll(job)
    answer.assert_error("stale_instance", "unknown", "check its effects")
    assert ("killed or crashed" in answer.text) == event_log and "again" not in answer.text


def test_a_job_whose_output_has_expired_still_has_its_ending(server):
    first = server.start("sh", "-c", "exit 5")
    server.finish(first)
    for _ in range(32):
        server.finish(server.start("true"))
    server.poll(first).assert_error("expired", "exited with code 5")


def test_a_stale_token_names_the_takeover_and_does_not_urge_another(machine):
    server = machine.ready(revision=MODERN)
    old = server.token
    meta = {"io.modelcontextprotocol/clientInfo": {"name": "second chat", "version": "1"}}
    arguments = {"root": str(machine.root)}
    arguments["operation_id"] = server.call("rotate_workspace_token", **arguments)["operation_id"]
    while server.call("rotate_workspace_token", meta=meta, **arguments)["status"] == "cooldown":
        server.run("sleep", "0.3")
    refused = server.run("true", workspace_token=old)
    refused.assert_error("stale_workspace_token", "another client took over", '"second chat"', "ask the user")
    assert re.search(TIME, refused.text) and "restart" not in refused.text
    server.run("true", workspace_token=old[:-1]).assert_error("stale_workspace_token", "miscopied")


def test_a_stale_token_names_the_restart(machine, server):
    server.close()
    refused = machine.serve().run("true", workspace_token=server.token)
    refused.assert_error("stale_workspace_token", "the server restarted", "rotate_workspace_token")
    assert re.search(TIME, refused.text) and "took over" not in refused.text
    refused = locked(machine).run("true", workspace_token=server.token)
    refused.assert_error("stale_workspace_token", "the server restarted", "leave workspace_token out")


def test_ping_lists_the_jobs_from_before_a_restart_in_the_roots_that_it_allows(machine, server):
    failed = server.start("sh", "-c", "exit 3", label="backup")
    server.finish(failed)
    cut = server.start("sleep", "100")
    await_event(machine, "job_started", job_id=cut["job_id"])
    assert machine.serve().call("ping")["jobs"] == [], "a server that runs keeps its jobs"
    server.process.send_signal(signal.SIGKILL)
    server.wait()
    with open(machine.state / "events.jsonl", "a") as log:
        log.write('{"event": "execution", "job_id": "old", "root": "/srv", "time": "2001-01-01T00:00:00.000Z"}\n{"job_id"')
    ping = machine.serve().call("ping")
    assert [(job["job_id"], job.get("label"), job["status"], job.get("exit_code")) for job in ping["jobs"]] == [
        (cut["job_id"], None, "unknown", None), (failed["job_id"], "backup", "exited", 3)]
    assert ping["jobs"][1]["started"] <= ping["jobs"][1]["ended"] and "outcome is unknown" in ping.text
    machine.configure("sonbal", allowed_roots=[str(machine.home)])
    assert machine.serve().call("ping")["jobs"] == []


def test_a_process_that_reuses_a_servers_id_is_not_taken_for_that_server(machine, server):
    job = server.start("sh", "-c", "exit 7")
    server.finish(job)
    await_event(machine, "execution")
    machine.serve().poll(job).assert_error("stale_instance", "another server")
    server.close()
    log = machine.state / "events.jsonl"
    log.write_text(log.read_text().replace(f'"pid":{server.pid},', '"pid":1,'))
    assert machine.serve().poll(job)["status"] == "exited"
