"""How the openai connector ends work early: deadlines, cancellation and shutdown."""

import json
import secrets
import signal

import pytest

from support import tunnel_faults as faults
from support.openai import PING, tool_call
from support.processes import wait_until, with_marker
from support.stall import Stall


def begin_sleep(rig, **members):
    """Starts a run that does not end by itself. Returns its command and its processes' marker."""
    marker = secrets.token_hex(8)
    script = f"touch {marker}; sleep 100; : {marker}"
    command = rig.tunnel.send(rig.client.shell_call(script), **members)
    wait_until((rig.machine.root / marker).exists, "the run to start")
    return command, marker


def test_every_form_of_response_timeout(rig):
    expired = ["0s", "0ns", "0us", "0ms", "0m", "0h", "000s", "1ns", "999ns", "1us"]
    generous = ["60000000000ns", "60000000us", "60000ms", "60s", "1m", "1h", "060s", "2562047h"]
    absent = [
        ...,
        None,
        "",
        "s",
        "0",
        "0.0s",
        "4.5s",
        "0m0s",
        "-0s",
        "-1s",
        "+0s",
        "0d",
        "0S",
        "0e0s",
    ]
    absent += [
        " 0s",
        "0s ",
        "0 s",
        "0s\0",
        0,
        False,
        ["0s"],
        "9" * 30 + "h",
        f"{2**64}ns",
        f"{2**55}s",
    ]
    rig.serve()
    dead, live = (
        [rig.tunnel.command(PING, response_timeout=form) for form in forms]
        for forms in (expired, generous + absent)
    )
    rig.tunnel.push(*dead, *live)
    assert all(rig.tunnel.answer(each)["resp_code"] == 200 for each in live)
    assert rig.server.log.count("its deadline has passed") == len(dead)
    assert len(rig.tunnel.seen("response")) == len(live)


def test_an_expired_command_is_not_run(rig):
    client = rig.ready()
    rig.tunnel.send(client.shell_call("touch ran"), response_timeout="0s")
    rig.await_log("its deadline has passed")
    assert client.run("ls").out == ""


def test_a_deadline_counts_from_the_headers_of_its_poll(rig):
    rig.serve()
    rig.ping()
    late, patient = (rig.tunnel.command(PING, response_timeout=each) for each in ("50ms", "1m"))
    batch = json.dumps({"commands": [late, patient]}).encode()

    def slow_body(exchange):
        exchange.reply(200, headers={"Content-Length": len(batch)})
        exchange.tunnel.closed.wait(1.5)
        exchange.request.sendall(batch)

    rig.tunnel.inject("poll", slow_body)
    rig.tunnel.answer(patient)
    assert not rig.posts(late)


def test_a_run_and_a_poll_answer_before_the_deadline_with_what_they_have(rig):
    client = rig.ready()
    job = client.start("sh", "-c", "echo from the job; sleep 100")
    wait = tool_call("poll_process", job_id=job["job_id"], wait_ms=50000, wait_for="exit")
    marker = secrets.token_hex(8)
    calls = wait, client.shell_call(f"echo from the run; sleep 100; : {marker}")
    commands = [rig.tunnel.send(each, response_timeout="2s") for each in calls]
    answers = [rig.tunnel.answer(each)["resp_json"]["result"] for each in commands]
    poll, run = (each["structuredContent"] for each in answers)
    assert (poll["status"], poll["stdout"]["data"]) == ("running", "from the job\n")
    assert (run["status"], run["stdout"]["data"]) == ("timed_out", "from the run\n")
    wait_until(lambda: not with_marker(marker), "the run to end")
    assert client.poll(job)["status"] == "running"


def test_ending_a_session_cancels_its_runs(rig):
    client = rig.ready()
    client.initialize()
    headers = {"Mcp-Session-Id": [client.session]}
    run, marker = begin_sleep(rig, headers=headers)
    answer = rig.tunnel.ask(command_type="session_termination", headers=headers)
    assert (answer["resp_type"], answer["resp_code"]) == ("session_termination_response", 204)
    wait_until(lambda: not with_marker(marker), "the run to end")
    rig.ping()
    assert not rig.posts(run)


def test_a_cancellation_notice_ends_a_run(rig):
    client = rig.ready()
    client.initialize()
    run, marker = begin_sleep(rig, headers={"Mcp-Session-Id": [client.session]})
    client.notify("notifications/cancelled", {"requestId": run["jsonrpc"]["id"]})
    wait_until(lambda: not with_marker(marker), "the run to end")
    rig.ping()
    assert not rig.posts(run)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_during_a_held_poll_ends_the_server_and_its_runs(rig, number):
    rig.ready(poll_timeout_ms=120000)
    run, marker = begin_sleep(rig)
    rig.server.process.send_signal(number)
    assert rig.server.wait() == 0
    assert not with_marker(marker)
    answer = rig.tunnel.answer(run)["resp_json"]
    assert answer["result"]["structuredContent"]["status"] == "cancelled"


def assert_not_run(rig, command):
    answer = rig.tunnel.answer(command)
    assert (answer["resp_type"], answer["resp_code"]) == ("jsonrpc_response", 503)
    assert answer["resp_json"]["id"] == command["jsonrpc"]["id"]
    assert "did not run" in answer["resp_json"]["error"]["message"]


def test_a_request_that_a_shutdown_kept_from_starting_is_told_so(rig):
    stall, tunnel = Stall(rig.machine, "serving", "stop"), rig.tunnel
    rig.configure()
    rig.launch(*stall.arguments)
    request = tunnel.command({**PING, "id": 'é"'})
    notice = tunnel.command({"jsonrpc": "2.0", "method": "notifications/initialized"})
    with stall.at("serving"):
        tunnel.push(request, notice)
        tunnel.wait(lambda: len(tunnel.seen("poll")) == 2, "the next poll")
        rig.server.process.terminate()
    with stall.at("stop"):
        assert_not_run(rig, request)
        answer = tunnel.answer(notice)
    assert (answer["resp_type"], answer["resp_code"]) == ("notify_ack", 503)
    assert rig.server.wait() == 0


def test_a_command_that_arrives_during_a_shutdown_is_refused_and_no_more_are_taken(rig):
    stall, tunnel = Stall(rig.machine, "stop"), rig.tunnel
    rig.configure(poll_limit=1)
    rig.launch(*stall.arguments)
    rig.client.rotate(rig.machine.root)
    late, later = (tunnel.command(rig.client.shell_call("touch ran")) for _ in range(2))
    rig.server.process.terminate()
    with stall.at("stop"):
        tunnel.push(late, later)
        assert_not_run(rig, late)
    assert rig.server.wait() == 0 and not (rig.machine.root / "ran").exists()
    assert list(tunnel.queue) == [later]


def test_a_service_that_takes_no_answer_does_not_hold_up_a_shutdown(rig):
    rig.tunnel.inject("response", faults.silence)
    rig.serve()
    rig.tunnel.send(PING)
    rig.tunnel.wait(lambda: rig.tunnel.seen("response"), "the post")
    rig.server.close()
    assert "stopping with answers undelivered: 1" in rig.server.log
