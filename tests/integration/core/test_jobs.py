"""start_process, poll_process and cancel_process."""

import json

import pytest

from support.mcp import decode
from support.processes import gate, wait_for_file, wait_until

pytestmark = pytest.mark.usefixtures("capped")

HEAD = 64 * 1024
TAIL = 1024 * 1024


def test_a_job_is_followed_from_its_start_to_its_end(machine, server):
    job = server.start("sh", "-c", f"cat; {gate('go')}; echo two >&2; exit 5", stdin="one\n")
    assert job["status"] == "running" and job["job_id"] in job.text and job["cursor"] in job.text
    first = server.poll(job, cursor=job["cursor"], wait_ms=50000)
    assert (first["status"], first.out, first["more"]) == ("running", "one\n", False)
    assert "one" in first.text and first["next_cursor"] in first.text
    (machine.root / "go").touch()
    last = server.finish(job, cursor=first["next_cursor"])
    assert (last["status"], last["exit_code"], last.out, last.err) == ("exited", 5, "", "two\n")
    assert last["stdout"]["total_bytes"] == 4 and not last.is_error


def test_a_finished_job_polls_the_same_twice(server):
    job = server.start("sh", "-c", "seq 100000; echo warning >&2")
    first = server.finish(job)
    again = server.poll(job)
    assert (again, again.text) == (first, first.text)
    cursor = first["next_cursor"]
    assert server.poll(job, cursor=cursor) == server.poll(job, cursor=cursor) != first


@pytest.mark.parametrize("wait_ms", [None, 0, 30])
def test_a_poll_of_a_silent_job_returns_when_its_time_is_up(server, wait_ms):
    job = server.start("sleep", "100")
    poll = server.poll(job, wait_ms=wait_ms)
    assert (poll["status"], poll.out, poll["next_cursor"]) == ("running", "", job["cursor"])


def test_a_waiting_poll_wakes_at_output_unless_it_waits_for_the_exit(machine, server):
    job = server.start("sh", "-c", f"{gate('print')}; echo news >&2; {gate('exit')}")
    waiting = {"job_id": job["job_id"], "wait_ms": 50000}
    for_exit = server.begin_call("poll_process", wait_for="exit", **waiting)
    for_output = [server.begin_call("poll_process", **waiting) for _ in range(2)]
    server.call("ping")
    assert not any(map(server.answered, for_output))
    (machine.root / "print").touch()
    assert [server.result(poll).err for poll in for_output] == ["news\n", "news\n"]
    server.call("ping")
    assert not server.answered(for_exit)
    (machine.root / "exit").touch()
    assert server.result(for_exit)["status"] == "exited"


def pages(server, job, **arguments):
    found = [server.finish(job, **arguments)]
    while found[-1]["more"]:
        found.append(server.poll(job, cursor=found[-1]["next_cursor"], **arguments))
    return found


@pytest.mark.parametrize("limit", [1, 5, 7])
def test_small_pages_are_text_and_add_up_to_the_output(server, limit):
    text = "aé€🙂" * 4
    job = server.start("sh", "-c", 'printf "$0"; printf "$0$0" >&2', text)
    found = pages(server, job, max_output_bytes=limit)
    assert "".join(page["stdout"]["data"] for page in found) == text
    assert "".join(page["stderr"]["data"] for page in found) == text * 2
    assert not any(page["stdout"]["truncated"] for page in found)


def test_a_long_log_keeps_its_start_and_its_end_and_says_what_is_missing(server):
    data = "".join(f"{n}\n" for n in range(1, 400001)).encode()
    head, *rest = pages(server, server.start("seq", "400000"), max_output_bytes=262144)
    assert decode(head["stdout"]) == data[:HEAD] and not head["stdout"]["truncated"]
    assert b"".join(decode(page["stdout"]) for page in rest) == data[-TAIL:]
    dropped = len(data) - HEAD - TAIL
    assert [page["stdout"].get("dropped_bytes", 0) for page in rest] == [dropped, 0, 0, 0]
    assert rest[0]["stdout"]["truncated"] and str(dropped) in rest[0].text.replace(",", "")
    assert rest[-1]["stdout"]["total_bytes"] == len(data)


def test_tail_bytes_skips_ahead_and_never_back(server):
    job = server.start("printf", "0123456789🙂z")
    latest = server.finish(job, tail_bytes=7)
    assert (latest.out, latest["stdout"]["dropped_bytes"], latest["more"]) == ("89🙂z", 8, False)
    assert latest["stdout"]["truncated"]
    assert server.poll(job, tail_bytes=3).out == "z"
    assert server.poll(job, tail_bytes=1000).out == "0123456789🙂z"
    assert server.poll(job, tail_bytes=7, cursor=latest["next_cursor"]).out == ""


def test_cancelling_twice_is_harmless(machine, server):
    job = server.start("sh", "-c", f"trap '' TERM; touch ready; {gate('go')}")
    wait_for_file(machine.root / "ready")
    first, second = server.cancel(job), server.cancel(job)
    assert (first["status"], first.is_error) == ("cancelling", False)
    assert second["status"] in ("cancelling", "already_terminal")
    (machine.root / "go").touch()
    assert server.finish(job)["status"] == "cancelled"
    late = server.cancel(job)
    assert (late["status"], late.is_error) == ("already_terminal", False)


def test_cancelling_a_finished_job_keeps_its_ending(server):
    job = server.start("false")
    ended = server.finish(job)
    assert server.cancel(job)["status"] == "already_terminal"
    assert server.poll(job) == ended


def test_a_job_ends_at_its_timeout(server):
    assert server.finish(server.start("sleep", "100", timeout_ms=20))["status"] == "timed_out"


def test_a_job_that_cannot_start_says_so_at_once(server):
    job = server.start("no-such-program")
    assert job["status"] == "launch_failed" and "no-such-program" in job["message"]
    assert server.poll(job, cursor=job["cursor"])["status"] == "launch_failed"
    server.start("true", cwd="..").assert_error("outside_workspace")


def test_cancelling_a_poll_leaves_the_job_running(server):
    job = server.start("sleep", "100")
    poll = server.begin_call("poll_process", job_id=job["job_id"], wait_ms=50000)
    server.notify("notifications/cancelled", {"requestId": poll})
    assert server.poll(job)["status"] == "running"
    server.cancel(job)
    server.finish(job)
    server.call("ping")
    assert not server.answered(poll)


def test_32_more_jobs_are_kept_if_nobody_has_read_their_ending(server):
    def end(number):
        job = server.start("echo", str(number))
        wait_until(lambda: server.slots_used() == 0, "the job to end")
        return job

    unread = [end(number) for number in range(33)]
    read = []
    for number in range(33):
        read.append(end(number))
        server.finish(read[-1])
    for evicted in unread[0], read[0]:
        server.poll(evicted).assert_error("expired", "start it again")
    for kept in unread[1], read[1]:
        assert server.poll(kept).out == "1\n"


def test_the_32_latest_finished_jobs_are_kept_and_so_is_any_that_runs(server):
    running = server.start("sleep", "100")
    jobs = []
    for number in range(33):
        jobs.append(server.start("echo", str(number)))
        server.finish(jobs[-1])
    server.poll(jobs[0]).assert_error("expired")
    server.cancel(jobs[0]).assert_error("expired")
    assert server.poll(jobs[1]).out == "1\n"
    server.cancel(running)
    assert server.finish(running)["status"] == "cancelled"


def test_an_id_from_another_server_or_from_nowhere_is_told_apart(machine, server):
    job = server.start("true")
    other = machine.ready()
    guessed = job["job_id"][:-1] + ("0" if job["job_id"][-1] != "0" else "1")
    for action in other.poll, other.cancel:
        action(job).assert_error("stale_instance")
    for action in server.poll, server.cancel:
        action({"job_id": "nonsense"}).assert_error("not_found")
        action({"job_id": guessed}).assert_error("not_found")


def test_a_cursor_that_the_job_never_gave_is_refused(server):
    short, long = server.start("echo"), server.start("seq", "1000")
    good = server.finish(short)["next_cursor"]
    for cursor in "nonsense", "-1", good + "x", "9" * 30, server.finish(long)["next_cursor"]:
        server.poll(short, cursor=cursor).assert_error("invalid_cursor")


def test_a_start_that_is_cancelled_before_its_answer_leaves_no_job(server):
    # In one write, so that the cancel is served before the keeper can report the launch.
    arguments = {"workspace_token": server.token, "argv": ["sleep", "100"]}
    params = {"name": "start_process", "arguments": arguments}
    start = {"jsonrpc": "2.0", "id": "start", "method": "tools/call", "params": params}
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled"}
    cancel["params"] = {"requestId": "start"}
    server.write(f"{json.dumps(start)}\n{json.dumps(cancel)}\n".encode())
    wait_until(lambda: server.slots_used() == 0, "the job to end")


@pytest.mark.parametrize("limit, most", [(1, 512), (32768, 512), (262144, 64)])
def test_waiting_polls_are_bounded_in_number_and_by_what_they_may_return(server, limit, most):
    job = server.start("sleep", "100")
    arguments = {"job_id": job["job_id"], "wait_ms": 50000, "max_output_bytes": limit}
    polls = [server.begin_call("poll_process", **arguments) for _ in range(most + 1)]
    server.call("ping")
    assert list(filter(server.answered, polls)) == polls[-1:]
    server.notify("notifications/cancelled", {"requestId": polls[0]})
    another = server.begin_call("poll_process", **arguments)
    server.call("ping")
    assert not server.answered(another)
