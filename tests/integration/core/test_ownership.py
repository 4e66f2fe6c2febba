"""Whatever a command starts ends with it."""

import contextlib
import os
import signal
import subprocess

import pytest

from support.machine import NOBODY
from support.processes import children, gate, read_proc, state, wait_for_file, wait_until
from support.trees import ENDINGS, SHAPES, Tree, check_ownership, keepers


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("shape", SHAPES)
def test_no_survivor_and_no_zombie(each_user, shape, ending):
    check_ownership(each_user, shape, ending)


@pytest.mark.parametrize("name", ["KILL", "STOP"])
def test_a_command_that_signals_its_keeper_is_ended_and_the_next_one_runs(each_user, name):
    tree = Tree(each_user, "setsid")
    server = each_user.ready()
    script = f"\"$@\" & {gate(tree.name + '.ready')}; echo before; kill -{name} $PPID; wait"
    result = server.run("sh", "-c", script, "sh", *tree.argv)
    tree.assert_gone()
    result.assert_error("execution_failed")
    assert server.sh("echo next").out == "next\n"


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "TSTP", "USR1"])
def test_other_signals_do_not_disturb_a_keeper(server, name):
    result = server.sh(f"kill -{name} $PPID; echo still here")
    assert (result["status"], result.out) == ("exited", "still here\n")


def test_a_keeper_that_is_stopped_when_the_server_dies_still_ends_its_tree(each_user):
    tree = Tree(each_user, "double_fork")
    server = each_user.ready()
    assert server.read(tree.name)["status"] == "ok", "this keeper has served a read before"
    server.start(*tree.argv)
    tree.wait_ready()
    for pid in server.pid, *keepers(server):
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: state(pid) == "T", "it to stop")
    server.process.kill()
    server.wait()
    tree.wait_gone()


def test_a_keeper_that_is_stopped_again_after_the_server_died_still_ends_its_tree(machine):
    server = machine.ready()
    server.start("sh", "-c", "trap 'kill -STOP $PPID' TERM; echo $$ $PPID > ids; while :; do sleep 100 & wait; done")
    wait_for_file(machine.root / "ids")
    command, keeper = map(int, wait_until((machine.root / "ids").read_text, "the numbers").split())
    server.process.kill()
    server.wait()
    wait_until(lambda: state(keeper) == "T" or state(command) is None, "the command to stop its keeper")
    with contextlib.suppress(ProcessLookupError):
        try:
            # On one processor with the loop below, and behind it, the keeper does nothing with its first wake-up.
            processor = min(os.sched_getaffinity(0))
            os.sched_setaffinity(keeper, {processor})
            os.sched_setscheduler(keeper, os.SCHED_IDLE, os.sched_param(0))
            stopper = f"while kill -STOP {keeper}; do :; done"
            subprocess.run(["taskset", "-c", str(processor), "timeout", "1.5", "sh", "-c", stopper], capture_output=True)
            wait_until(lambda: state(command) is None, "the command to be gone", timeout=60)
        finally:
            os.kill(keeper, signal.SIGCONT)


def test_killing_the_servers_whole_group_leaves_the_keepers_to_clean_up(machine):
    tree = Tree(machine, "setsid")
    server = machine.ready(start_new_session=True)
    server.start(*tree.argv)
    tree.wait_ready()
    os.killpg(server.pid, signal.SIGKILL)
    server.wait()
    tree.wait_gone()


def test_a_command_that_kills_its_own_group_reaches_nothing_else(server):
    bystander = server.start("sleep", "100")
    assert server.sh("kill -KILL 0")["signal"] == "SIGKILL"
    assert server.poll(bystander)["status"] == "running"


@pytest.mark.parametrize("ending", ["cancel", "eof", "sigterm", "sigkill"])
def test_a_shells_exit_trap_gets_to_run(machine, server, ending):
    script = "sleep 100 & trap 'sleep 0.05 && touch cleaned' EXIT; : > ready; wait"
    job = server.start("bash", "-c", script)
    wait_for_file(machine.root / "ready")
    {
        "cancel": lambda: server.cancel(job),
        "eof": server.process.stdin.close,
        "sigterm": server.process.terminate,
        "sigkill": server.process.kill,
    }[ending]()
    wait_for_file(machine.root / "cleaned")
    if ending != "cancel":
        server.wait()


def test_what_a_trap_prints_is_in_the_result(server):
    job = server.start("bash", "-c", "trap 'echo goodbye' EXIT; echo hello; kill -STOP $$")
    server.poll(job, wait_ms=50000)
    server.cancel(job)
    assert server.finish(job).out == "hello\ngoodbye\n"


def test_a_background_child_does_not_hold_up_the_answer(server):
    result = server.sh("sleep 300 & echo hi", timeout_ms=110000)
    assert (result["status"], result["exit_code"], result.out) == ("exited", 0, "hi\n")
    assert result["descendants_killed"] == 1
    assert "start_process" in result.text


def test_a_wide_and_a_deep_tree_are_ended_and_counted(server):
    wide = server.sh("for n in $(seq 200); do setsid sleep 100 & done")
    assert wide["descendants_killed"] == 200
    nest = 'if [ $1 = 0 ]; then echo deep; exec sleep 100; fi; sh -c "$0" "$0" $(($1 - 1)); :'
    job = server.start("sh", "-c", nest, nest, "150")
    assert server.poll(job, wait_ms=50000).out == "deep\n"
    server.cancel(job)
    assert server.finish(job)["status"] == "cancelled"
    assert not any(map(children, keepers(server)))


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_what_cannot_be_killed_is_reported_and_holds_its_slot_until_it_goes(unprivileged):
    if os.statvfs(unprivileged.root).f_flag & os.ST_NOSUID:
        pytest.skip("needs a temporary folder that honours set-user-ID")
    server = unprivileged.ready()
    tree = Tree(unprivileged, "other_user")
    os.chown(tree.path, NOBODY - 1, NOBODY)
    tree.path.chmod(0o4550)
    unprivileged.root.chmod(0o775)
    tree.file("exit").touch()
    try:
        server.run(*tree.argv).assert_error("cleanup_incomplete")
        assert tree.alive() and server.slots_used() == 1
        assert server.run("true")["exit_code"] == 0
    finally:
        tree.kill()
    wait_until(lambda: server.slots_used() == 0, "the slot to be free")
    tree.assert_gone()


def test_a_signal_that_wakes_a_keeper_does_not_stay_queued(server):
    keeper = int(server.sh("kill -CONT $PPID; echo $PPID").out)
    assert int(server.sh("echo $PPID").out) == keeper
    pending = read_proc(keeper, "status").partition(b"ShdPnd:")[2].split()[0]
    assert not int(pending, 16) & 1 << signal.SIGCONT - 1


def test_one_keeper_serves_run_after_run(server):
    assert len({server.sh("echo $PPID").out for _ in range(5)}) == 1


def test_an_idle_keeper_that_was_killed_is_replaced(server):
    keeper = int(server.sh("echo $PPID").out)
    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: state(keeper) is None, "the keeper to be reaped")
    assert server.run("true")["exit_code"] == 0
