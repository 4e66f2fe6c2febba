"""How the server stops."""

import json
import os
import signal

import pytest

from support.processes import wait_for_file
from support.trees import Tree


def remaining_replies(server):
    replies = map(json.loads, server.process.stdout)
    return {reply["id"]: reply["result"]["structuredContent"] for reply in replies}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_ends_every_tree_answers_what_waits_and_exits_0(machine, server, number):
    trees = [Tree(machine, "setsid") for _ in range(2)]
    job, run = server.start(*trees[0].argv), server.begin_run(*trees[1].argv)
    poll = server.begin_call("poll_process", job_id=job["job_id"], wait_ms=50000)
    server.call("ping")
    for tree in trees:
        tree.wait_ready()
    server.process.send_signal(number)
    replies = remaining_replies(server)
    assert replies[run]["status"] == replies[poll]["status"] == "cancelled"
    assert server.wait() == 0
    for tree in trees:
        tree.assert_gone()


def test_more_signals_do_not_cut_the_clean_up_short(machine, server):
    tree = Tree(machine, "ignores_sigterm")
    server.start(*tree.argv)
    tree.wait_ready()
    server.process.stdin.close()
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGTERM:
        server.process.send_signal(number)
    assert server.wait() == 0
    tree.assert_gone()


def test_at_eof_a_quick_request_finishes_and_a_slow_one_is_ended(machine, server):
    os.mkfifo(machine.root / "go")
    quick = server.begin_run("sh", "-c", "read line < go; echo done")
    slow = server.begin_run("sleep", "100")
    with open(machine.root / "go", "w"):
        server.process.stdin.close()
    replies = remaining_replies(server)
    assert (replies[quick]["stdout"]["data"], replies[slow]["status"]) == ("done\n", "cancelled")
    assert server.wait() == 0


def test_piping_requests_in_works(machine):
    params = {"name": "rotate_workspace_token", "arguments": {"root": str(machine.root)}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    done = machine.sonbal(input=json.dumps(request))
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["result"]["structuredContent"]["status"] == "prepared"


def flood(machine, server):
    """Makes far more due than a pipe holds."""
    server.write(b'{"jsonrpc":"2.0","id":0,"method":"tools/list"}\n' * 50)
    server.begin_run("touch", "served")
    wait_for_file(machine.root / "served")


def test_replies_that_are_due_are_written_before_the_exit(machine, server):
    flood(machine, server)
    server.process.terminate()
    lines = server.process.stdout.read().splitlines()
    assert len([json.loads(line)["result"] for line in lines]) == 51
    assert server.wait() == 0


def test_a_client_that_never_reads_cannot_keep_the_server_alive(machine, server):
    flood(machine, server)
    server.process.stdin.close()
    assert server.wait() == 0


def test_a_client_that_closes_only_its_reading_end_has_gone(machine, server):
    tree = Tree(machine, "setsid")
    server.start(*tree.argv)
    tree.wait_ready()
    server.process.stdout.close()
    server.begin("ping")
    assert server.wait() == 0
    tree.assert_gone()


def test_ordinary_work_logs_nothing_and_leaves_no_file_outside_the_state_folder(machine, server):
    server.run("true")
    server.close()
    assert server.log == ""
    assert not any(any(folder.iterdir()) for folder in [machine.root, machine.home, machine.config])
