"""A run or a poll answers with what it has before the tunnel's deadline passes."""

import pytest

from support.mcp import Result
from support.openai import tool_call
from support.processes import wait_until


def ask(rig, message):
    return Result(rig.tunnel.ask(message, response_timeout="2s")["resp_json"]["result"])


@pytest.mark.parametrize("prelude", ["", "trap '' TERM;"], ids=["yields", "ignores SIGTERM"])
def test_a_run_is_ended_and_keeps_its_output(rig, prelude):
    client = rig.ready()
    result = ask(rig, client.shell_call(f"{prelude} echo so far; sleep 100"))
    assert (result["status"], result.out) == ("timed_out", "so far\n")
    assert "deadline" in result["notes"][0] and "start_process" in result.text
    wait_until(lambda: client.slots_used() == 0, "the tree to be gone")


def test_a_commands_own_timeout_is_not_blamed_on_the_deadline(rig):
    token = rig.ready().token
    result = ask(rig, tool_call("run_process", workspace_token=token, argv=["sleep", "9"], timeout_ms=50))
    assert result["status"] == "timed_out" and "deadline" not in result.text


def test_a_poll_stops_waiting_and_the_job_goes_on(rig):
    client = rig.ready()
    job = client.start("sh", "-c", "echo so far; sleep 100")
    result = ask(rig, tool_call("poll_process", job_id=job["job_id"], wait_ms=50000, wait_for="exit"))
    assert (result["status"], result.out) == ("running", "so far\n")
    assert "deadline" in result["notes"][0] and client.poll(job)["status"] == "running"
