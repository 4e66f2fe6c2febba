"""run_process: how a command is found, where it runs, what it reads and how it ends."""

import hashlib
import signal
import time

import pytest

from support.clients import git, make_checkout
from support.processes import children, gate, state, wait_for_file, wait_until

pytestmark = pytest.mark.usefixtures("capped")

PATH = "/usr/local/bin:/usr/bin:/bin"


def write_script(path, text, mode=0o755):
    path.write_text(text)
    path.chmod(mode)


def test_an_exit_code_is_an_ending_and_not_an_error(server):
    result = server.sh("echo out; echo err >&2; exit 37")
    assert (result["status"], result["exit_code"], result.is_error) == ("exited", 37, False)
    assert (result.out, result.err, result["descendants_killed"]) == ("out\n", "err\n", 0)
    assert all(word in result.text for word in ["out\n", "err", "37"])


def test_a_signal_is_told_from_an_exit_code(server):
    signaled = server.sh("kill -TERM $$")
    assert (signaled["status"], signaled["signal"]) == ("signaled", "SIGTERM")
    assert "exit_code" not in signaled and "SIGTERM" in signaled.text and not signaled.is_error
    assert server.sh("exit 143")["exit_code"] == 143


def test_a_timeout_points_to_start_process(server):
    result = server.run("sleep", "100", timeout_ms=50)
    assert (result["status"], result.is_error) == ("timed_out", False)
    assert result["duration_ms"] >= 50 and "start_process" in result.text
    server.run("true", timeout_ms=120000).assert_error("invalid_arguments", "start_process")


def test_arguments_arrive_as_they_are_with_no_shell(server):
    words = ["", "two words", "$HOME", "*", "a;b|c", "'\"\\", "line\nbreak", "é🙂", "-n"]
    assert server.run("printf", "%s\\0", *words).out.split("\0")[:-1] == words


def test_the_most_and_the_longest_arguments_arrive(server):
    assert server.run("sh", "-c", "echo $#", *["x"] * 4093).out == "4092\n"
    assert server.run("sh", "-c", "echo ${#0}", "x" * 131000).out == "131000\n"


def test_a_missing_program_is_named_with_the_path(server):
    result = server.run("no-such-program")
    assert (result["status"], result.is_error) == ("launch_failed", False)
    assert result["launch_stage"] == "resolve"
    for word in "no-such-program", PATH:
        assert word in result["message"] and word in result.text


@pytest.mark.parametrize(
    "text, mode, cause",
    [
        ("#!/bin/sh\n", 0o644, "ermission"),
        ("#!/no/such/shell\n", 0o755, "interpreter"),
        ("#!/bin/sh\r\necho\r\n", 0o755, "interpreter"),
        ("echo no first line\n", 0o755, "format"),
    ],
)
def test_a_file_that_cannot_run_says_why(machine, server, text, mode, cause):
    write_script(machine.root / "tool", text, mode)
    result = server.run("./tool")
    assert (result["status"], result["launch_stage"]) == ("launch_failed", "exec")
    assert "./tool" in result["message"] and cause in result["message"]


def test_the_workspace_is_searched_only_when_asked(machine, server):
    write_script(machine.root / "true", "#!/bin/sh\necho local\n")
    assert server.run("true").out == ""
    assert server.run("./true").out == "local\n"
    assert server.run("true", resolution="exact_path").out == "local\n"
    assert server.run("ls", resolution="exact_path")["status"] == "launch_failed"


def test_cwd_is_the_root_or_a_folder_in_it(machine, server):
    inner = machine.root / "inner"
    inner.mkdir()
    (machine.root / "link").symlink_to(inner)
    for cwd in "inner", "inner/", "./inner/../inner", "link", str(inner):
        assert server.run("pwd", cwd=cwd).out == f"{inner}\n"
    for cwd in None, ".", str(machine.root):
        assert server.run("pwd", cwd=cwd).out == f"{machine.root}\n"


def test_a_cwd_outside_the_root_starts_nothing(machine, server):
    sibling = machine.folder / "project-other"
    sibling.mkdir()
    (machine.root / "link").symlink_to(sibling)
    for cwd in "..", "/", "link", "../project-other", str(sibling), "../missing":
        server.run("touch", str(machine.root / "ran"), cwd=cwd).assert_error("outside_workspace")
    assert not (machine.root / "ran").exists()


def test_a_missing_cwd_is_named(server):
    result = server.run("true", cwd="missing")
    assert (result["status"], result["launch_stage"]) == ("launch_failed", "cwd")
    assert "missing" in result["message"]


@pytest.mark.parametrize("stdin", [None, ""])
def test_without_input_cat_returns_at_once(server, stdin):
    result = server.run("cat", stdin=stdin)
    assert (result["status"], result["exit_code"], result.out) == ("exited", 0, "")


@pytest.mark.parametrize("text", ["é\0🙂\r\n", "x" * 8 * 1024 * 1024], ids=["odd", "largest"])
def test_input_arrives_whole_and_then_ends(server, text):
    assert server.run("sha256sum", stdin=text).out[:64] == hashlib.sha256(text.encode()).hexdigest()


def test_input_and_output_flow_at_the_same_time(server):
    assert server.run("cat", stdin="x" * 4_000_000)["stdout"]["total_bytes"] == 4_000_000


def test_a_command_that_never_reads_its_input_blocks_nothing(machine, server):
    run = server.begin_run("sh", "-c", gate("go"), stdin="x" * 4_000_000)
    assert server.run("true", stdin="x" * 4_000_000)["exit_code"] == 0
    assert server.sh("exec <&-; echo closed", stdin="x" * 4_000_000).out == "closed\n"
    assert not server.answered(run)
    (machine.root / "go").touch()
    assert server.result(run)["exit_code"] == 0


def test_git_applies_a_patch_and_commits_as_the_user(each_user):
    make_checkout(each_user)
    server = each_user.ready()
    patch = "--- /dev/null\n+++ b/notes.txt\n@@ -0,0 +1 @@\n+naïve\n"
    assert server.run("git", "apply", "--index", stdin=patch)["exit_code"] == 0
    assert server.run("git", "commit", "-m", "Add notes")["exit_code"] == 0
    assert git(each_user, "log", "-1", "--format=%ae %s") == "tester@example.com Add notes\n"
    assert git(each_user, "show", "HEAD:notes.txt") == "naïve\n"


def test_runs_are_served_side_by_side_and_keep_their_own_output(machine, server):
    script = f"touch started-$0; {gate('started-$1')}; echo $0"
    runs = [server.begin_run("sh", "-c", script, str(n), str((n + 1) % 16)) for n in range(16)]
    assert [server.result(run).out for run in runs] == [f"{n}\n" for n in range(16)]


def test_runs_jobs_and_reads_share_the_slots_and_do_not_queue(machine):
    machine.configure("sonbal", max_work_slots=2)
    (machine.root / "file").touch()
    server = machine.ready()
    job = server.start("sleep", "100")
    run = server.begin_run("sh", "-c", gate("go"))
    assert server.call("ping")["slots"] == {"used": 2, "total": 2}
    for refused in server.run("touch", "ran"), server.start("touch", "ran"), server.read("file"):
        refused.assert_error("execution_busy")
    server.cancel(job)
    server.finish(job)
    assert server.read("file")["status"] == "ok"
    (machine.root / "go").touch()
    assert server.result(run)["exit_code"] == 0
    assert server.slots_used() == 0 and not (machine.root / "ran").exists()


def test_a_slot_is_free_by_the_time_its_answer_arrives(machine):
    machine.configure("sonbal", max_work_slots=1)
    server = machine.ready()
    for _ in range(20):
        assert server.run("true")["status"] == "exited"
        assert server.run("no-such-program")["status"] == "launch_failed"
        assert server.read("missing")["status"] == "not_found"


def test_an_ending_is_kept_while_the_server_is_suspended_past_the_timeout(machine, server):
    # A client's Ctrl-Z stops the server too. A keeper gets 3 s past the timeout to report.
    run = server.begin_run("sh", "-c", f": > ready; {gate('go')}; exit 7", timeout_ms=1500)
    wait_for_file(machine.root / "ready")
    overdue = time.monotonic() + 1.5 + 3.1
    (keeper,) = children(server.pid)
    server.process.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: state(server.pid) == "T", "the server to stop")
        (machine.root / "go").touch()
        wait_until(lambda: not children(keeper), "the command to end")
        in_time = time.monotonic() < overdue - 3.5
        wait_until(lambda: time.monotonic() > overdue, "the server's deadline to pass")
    finally:
        server.process.send_signal(signal.SIGCONT)
    result = server.result(run)
    assert result.get("exit_code") == 7 or not in_time, result
    assert int(server.sh("echo $PPID").out) == keeper


@pytest.mark.parametrize(
    "name, cure",
    [
        ("cd", "in cwd"),
        ("CC=clang", '["env", '),
        ("~/bin/tool", "path in full"),
        ("source", "join it"),
        ("ls --color=never", "each word by itself"),
        ("configure", "./NAME"),
    ],
)
def test_a_habit_from_the_shell_gets_its_own_cure(server, name, cure):
    assert cure in server.run(name)["message"]


def test_a_closed_folder_is_not_called_missing(unprivileged):
    (unprivileged.root / "closed").mkdir(0)
    server = unprivileged.ready()
    assert "may enter" in server.run("true", cwd="closed")["message"]
    refusal = server.call("rotate_workspace_token", root=f"{unprivileged.root}/closed")
    refusal.assert_error("invalid_root", "may enter")


def test_a_tilde_is_the_home_in_cwd_and_path_as_in_root(machine):
    machine.root = machine.home / "app"
    (machine.root / "~").mkdir(parents=True)
    (machine.root / "~/file").write_text("inside")
    (machine.home / "file").write_text("outside")
    server = machine.ready()
    assert server.run("pwd", cwd="~/app").out == f"{machine.root}\n"
    server.run("pwd", cwd="~").assert_error("outside_workspace")
    server.read("~/file").assert_error("path_refused")
    for path in "~/app/~/file", "./~/file":
        assert server.read(path)["content"]["data"] == "inside"


def test_advice_reaches_a_model_that_is_shown_only_the_fields(machine, server):
    job = server.start("sleep", "100")
    for result, advice in [
        (server.call("ping"), "roots: any"),
        (server.call("rotate_workspace_token", root=str(machine.root)), "again with"),
        (server.sh("sleep 100 &"), "start_process"),
        (server.run("sleep", "100", timeout_ms=1), "start_process"),
        (server.poll(job, wait_for="exit"), "needs wait_ms"),
        (server.cancel(job), "poll_process"),
    ]:
        (note,) = result["notes"]
        assert advice in note and note in result.text
    assert "notes" not in server.run("true")


def test_a_child_that_is_already_exiting_is_not_left_behind(server):
    """As git does with a failed remote helper, the parent exits at the end of the child's pipe.
    The kernel then still has the child's large files to free, on either side of that pipe."""
    script = """
import os
reader, writer = os.pipe()
if os.fork() == 0:
    for number in 20, 22:
        file = os.memfd_create("large")
        os.posix_fallocate(file, 0, 64 << 20)
        os.dup2(file, number)
        os.close(file)
    os.dup2(writer, 21)
    os.close(writer)
    os._exit(0)
os.close(writer)
os.read(reader, 1)
os._exit(0)"""
    result = server.run("python3", "-c", script)
    assert result["exit_code"] == 0 and "behind" not in result.text, result.text


def test_a_helper_that_ends_with_its_failed_command_is_not_left_behind(server):
    result = server.run("bash", "-c", "exec 3> >(cat; /bin/echo finished); exit 3")
    assert (result["exit_code"], result.out, result["descendants_killed"]) == (3, "finished\n", 0)
