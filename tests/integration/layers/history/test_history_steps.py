"""Which changes become steps, whose they are, and how `history` and `diff` show them."""

import fcntl
import os
import shutil
import signal
import subprocess

import pytest
from support.history import diff, outline, recorder, repository, run, snapshot, steps, store, undo
from support.processes import children, gate, read_proc, state, wait_for_file, wait_until
from support.project import init, locked, on_terminal, serving, write
from support.sandbox import git, put


def start(server, script):
    return server.call("start_process", argv=["sh", "-c", script])


def test_each_call_that_changes_files_is_a_step_and_the_rest_is_outside(machine):
    put(machine.root / "old.txt", "old\n")
    server = locked(machine)
    run(server, "true")
    write(server, "dir/new.txt", "one\ntwo\n")
    put(machine.root / "mine.txt", "mine\n")
    run(server, "cat old.txt; touch old.txt")
    run(server, "rm old.txt; echo 3 > dir/new.txt")
    server.finish(start(server, "mkdir empty"))
    put(machine.root / "later.txt")
    assert outline(machine) == [
        ("write_file", "dir/new.txt"),
        ("outside", "mine.txt"),
        ("run_process", "dir/new.txt", "old.txt"),
        ("start_process", "empty"),
        ("outside", "later.txt"),
    ]
    third = steps(machine)[2]
    assert (third["step"], third["argv"][:2], third["removed"]) == (3, ["sh", "-ec"], ["old.txt"])
    assert (third["lines_added"], third["lines_removed"]) == (1, 3)
    assert not any("note" in step for step in steps(machine))
    shown = machine.sonbal("history").stdout
    assert "1 changed, 1 removed" in shown and "+1 -3" in shown and "rm old.txt" in shown


def test_what_changed_while_no_server_ran_is_outside(machine):
    server = locked(machine)
    write(server, "a.txt", "a")
    server.close()
    put(machine.root / "a.txt", "b")
    write(serving(machine), "b.txt", "b")
    assert outline(machine) == [("write_file", "a.txt"), ("outside", "a.txt"), ("write_file", "b.txt")]


def test_changes_beside_a_long_job_may_be_the_users(machine):
    server = locked(machine)
    job = start(server, "sleep 600")
    put(machine.root / "mine.txt", "mine\n")
    write(server, "tool.txt", "tool\n")
    run(server, "echo x > command.txt")
    put(machine.root / "mine.txt", "mine again\n")
    server.cancel(job)
    server.finish(job)
    unsure, tool, command, last = steps(machine)
    assert (unsure["source"], unsure["owner"], "cannot tell" in unsure["note"]) == ("start_process", "unknown", True)
    assert (tool["source"], tool["added"], "note" in tool) == ("write_file", ["tool.txt"], False)
    assert "cannot tell" in command["note"] and command["overlapped"][0]["argv"][-1] == "sleep 600"
    server.call("undo_changes", step=last["step"]).assert_error("access_denied", "only the user")
    assert server.call("list_changes", step=last["step"])["diff"] == ""
    assert f"sonbal undo {last['step']}" in undo(machine, status=1)
    assert on_terminal(machine, "undo", typed="n\n")[0] == 1
    assert (machine.root / "mine.txt").read_text() == "mine again\n"
    assert on_terminal(machine, "undo", typed="y\n")[0] == 0
    assert (machine.root / "mine.txt").read_text() == "mine\n"


def test_a_file_tools_step_is_its_own_beside_a_busy_job(machine):
    (machine.root / "link.txt").symlink_to("real.txt")
    put(machine.root / "real.txt")
    server = locked(machine)
    start(server, "while :; do echo x >> noise; sleep 0.001; done")
    wait_for_file(machine.root / "noise")
    for number in range(5):
        write(server, "link.txt", str(number))
    assert [step for step in outline(machine) if step[0] == "write_file"] == [("write_file", "real.txt")] * 5


def test_two_servers_share_one_history(machine):
    first, second = locked(machine), serving(machine)
    write(first, "a.txt", "a")
    run(second, "echo b > b.txt")
    waiting = first.begin_call("run_process", argv=["sh", "-c", f"touch ready; {gate('go')}"])
    wait_for_file(machine.root / "ready")
    run(second, "echo c > c.txt")
    run(second, "touch go")
    first.result(waiting)
    assert outline(machine)[:4] == [
        ("write_file", "a.txt"), ("run_process", "b.txt"), ("run_process", "ready"), ("run_process", "c.txt"),
    ]
    assert ["note" in step for step in steps(machine)[:4]] == [False, False, False, True]
    assert second.call("undo_changes", step=1)["paths"] == ["a.txt"]


def test_a_killed_servers_command_still_becomes_its_step(machine):
    put(machine.root / "a.txt")
    server = locked(machine)
    server.begin_call("run_process", argv=["sh", "-c", "rm a.txt; sleep 600"])
    wait_until(lambda: not (machine.root / "a.txt").exists(), "the command")
    helper = recorder(server)
    server.process.kill()
    wait_until(lambda: state(helper) in (None, "Z"), "the recorder to end")
    assert outline(machine) == [("run_process", "a.txt")]


def test_list_changes_answers_while_the_history_is_locked(machine):
    server = locked(machine)
    write(server, "a.txt", "a")
    assert len(steps(machine)) == 1
    folder = os.open(store(machine), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        result = server.call("list_changes", step=1)
        assert "checkpoint is under way" in server.call("list_changes", step=2).text
    finally:
        os.close(folder)
    assert "+a" in result["diff"] and "checkpoint is under way" in result.text


def test_reading_tools_do_not_wait_for_a_checkpoint_and_writing_ones_do(machine):
    server = locked(machine)
    write(server, "a.txt", "a")
    helper = recorder(server)
    os.kill(helper, signal.SIGSTOP)
    try:
        put(machine.root / "b.txt", "b")
        waiting = server.begin_call("run_process", argv=["rm", "b.txt"])
        for tool, arguments in {"read_file": {"path": "b.txt"}, "list_directory": {}, "list_changes": {}}.items():
            assert server.call(tool, **arguments)["status"] == "ok"
        assert not server.answered(waiting)
    finally:
        os.kill(helper, signal.SIGCONT)
    server.result(waiting)
    assert outline(machine)[1:] == [("outside", "b.txt"), ("run_process", "b.txt")]


def test_an_overflowing_watcher_misses_nothing(machine):
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        events = int(limit.read())
    for name in "a", "b", "deep/c":
        put(machine.root / name, "old")
    server = locked(machine)
    run(server, "true")
    before = snapshot(machine.root)
    helper = recorder(server)
    os.kill(helper, signal.SIGSTOP)
    for number in range(events + 10):
        os.utime(machine.root / "ab"[number % 2])
    put(machine.root / "deep/c", "new")
    put(machine.root / "made/d")
    os.kill(helper, signal.SIGCONT)
    run(server, "echo changed > made/d")
    assert outline(machine) == [("outside", "made/d", "deep/c"), ("run_process", "made/d")]
    undo(machine, "--since", 1)
    assert snapshot(machine.root) == before


def test_changes_that_leave_few_traces_are_found(machine):
    for name in "same", "mapped", "linked", "moved/inner/file":
        put(machine.root / name, "aaaa")
    os.link(machine.root / "linked", machine.root / "twin")
    server = locked(machine)
    run(server, "cp -p same /tmp/times; printf bbbb > same; touch -r /tmp/times same")
    run(server, "python3 -c \"import mmap; f = open('mapped', 'r+b'); mmap.mmap(f.fileno(), 0)[:1] = b'b'\"")
    run(server, "echo more >> twin")
    run(server, "mv moved there")
    run(server, "echo more >> there/inner/file")
    assert [step[1:] for step in outline(machine)] == [
        ("same",), ("mapped",), ("linked", "twin"), ("there/inner/file", "moved/inner/file"), ("there/inner/file",),
    ]


def test_what_is_left_out_is_named_and_not_kept(machine):
    machine.configure("sonbal", history={
        "max_file_bytes": "1K", "exclude": ["*.tmp", "data/"], "include": ["node_modules/patched", "wanted.bin"],
    })
    names = "node_modules/a/i.js", "node_modules/patched/i.js", "env/pyvenv.cfg", "out/CACHEDIR.TAG", "x/y.tmp", "data/d"
    for name in names:
        put(machine.root / name)
    for name in "big.bin", "wanted.bin":
        put(machine.root / name, "x" * 2000)
    server = locked(machine)
    result = run(server, "rm -rf *")
    assert "not covered" in result.text and "big.bin" in result.text
    assert {each["path"]: each["reason"] for each in steps(machine)[0]["not_kept"]} == {
        "big.bin": "too_large", "data": "excluded", "x/y.tmp": "excluded",
        "env": "rebuildable", "out": "rebuildable", "node_modules/a": "rebuildable",
    }
    assert "big.bin" in undo(machine)
    assert sorted(snapshot(machine.root)) == [
        "node_modules", "node_modules/patched", "node_modules/patched/i.js", "wanted.bin", "x",
    ]


def test_a_change_inside_a_cache_is_named_and_is_not_what_a_bare_undo_takes(machine):
    put(machine.root / "node_modules/a/i.js")
    server = locked(machine)
    write(server, "a.txt", "a")
    run(server, "echo x >> node_modules/a/i.js")
    assert steps(machine)[1]["not_kept"] == [{"path": "node_modules", "reason": "rebuildable"}]
    assert "Undid step 1" in undo(machine)


def test_a_marker_does_not_take_a_covered_folder_out(machine):
    put(machine.root / "src/a.c", "precious")
    server = locked(machine)
    run(server, "touch src/CACHEDIR.TAG")
    run(serving(machine), "echo spoilt > src/a.c")
    undo(machine, "--since", 1)
    assert snapshot(machine.root / "src") == {"a.c": ("0o100644", b"precious")}


def test_files_that_other_programs_run_are_marked(machine):
    put(machine.root / "package.json", '{"version": "1", "scripts": {"test": "a"}}')
    server = locked(machine)
    marked = [".codex/config.toml", ".envrc", ".github/workflows/ci.yml", ".husky/pre-commit", ".vscode/tasks.json"]
    marked += ["tools/pre-push"]
    run(server, "for f in plain.txt " + " ".join(marked) + "; do mkdir -p $(dirname $f); echo x > $f; done")
    run(server, "sed -i s/1/2/ package.json")
    run(server, "sed -i 's/\"a\"/\"b\"/' package.json")
    assert [step.get("runs_unasked") for step in steps(machine)] == [marked, None, ["package.json"]]
    assert "unasked: .codex/config.toml" in machine.sonbal("history").stdout


def test_git_apply_takes_a_diff_in_both_directions(machine):
    repository(machine)
    for name, text in {"gone": "x\n", "crlf": "a\r\nb", "script": "x", "swap": "file", "to dir": "x", "emptied": "x"}.items():
        put(machine.root / name, text)
    (machine.root / "image").write_bytes(bytes(range(256)))
    server = locked(machine)
    run(server, "true")
    copy = shutil.copytree(machine.root, machine.folder / "copy", symlinks=True)
    before = snapshot(copy, (".git",))
    run(server, r"""rm gone swap 'to dir'; printf 'a\r\nc' > crlf; chmod +x script; ln -s crlf swap; : > emptied
        mkdir 'to dir' nothing; echo x > 'to dir/a b '; touch empty; head -c 300 /dev/urandom >> image
        printf '\0\1' > binary; echo x > "$(printf 'odd\n\377"\\')"; echo é > é; git add -A""")
    patch = diff(machine)
    assert [line for line in patch.splitlines() if b".git" in line and line[:1] == b"#"] == [patch.splitlines()[-1]]
    assert b"# nothing: added (an empty folder)" in patch
    subprocess.run(["git", "apply"], input=patch, cwd=copy, check=True)
    assert snapshot(copy, (".git",)) == snapshot(machine.root, (".git", "nothing"))
    subprocess.run(["git", "apply", "-R"], input=patch, cwd=copy, check=True)
    assert snapshot(copy, (".git",)) == before
    assert diff(machine, "--", "gone").count(b"diff --git") == 1


def test_control_codes_in_files_names_and_commands_do_not_reach_the_terminal(machine):
    server = locked(machine)
    run(server, "printf '\\033]0;title\\007\\tx\\n' > 'a\033[2Jb'")
    for command in ["diff"], ["history"], ["undo", "--dry-run"]:
        status, shown = on_terminal(machine, *command)
        assert status == 0 and "\033[2J" not in shown and "\033]" not in shown and "[2Jb" in shown
    assert "\033[32m+\\x1b]0;title\\x07\033[0m\t" in on_terminal(machine, "diff")[1]
    assert b"+\033]0;title\007\tx\n" in diff(machine)


def test_init_takes_the_first_checkpoint_with_a_progress_bar_on_a_terminal(machine):
    put(machine.root / "a.txt")
    status, shown = on_terminal(machine, "init", "--no-install", "--yes")
    assert status == 0 and "#] 100%" in shown
    assert "\r" not in init(machine, "--no-install").stderr
    (machine.root / "a.txt").unlink()
    undo(machine, steps(machine)[-1]["step"])
    assert (machine.root / "a.txt").exists()
    assert machine.sonbal("release", "--yes").returncode == 0
    assert not list((machine.state / "history").iterdir())


def test_a_history_that_is_turned_off_costs_nothing(machine):
    machine.configure("sonbal", history={"enabled": False})
    server = locked(machine)
    run(server, "touch a")
    assert not any(b"recorder" in read_proc(pid, "comm") for pid in children(server.pid))
    server.call("list_changes").assert_error("history_unavailable", "off")
    assert steps(machine) == [] and "history.enabled" in undo(machine, status=1)
    assert not (machine.state / "history").exists()


def test_an_index_that_git_status_refreshes_is_no_step(machine):
    repository(machine)
    server = locked(machine)
    index = (machine.root / ".git/index").read_bytes()
    run(server, "touch -d 2001-01-01 src/main.c; git status")
    assert (machine.root / ".git/index").read_bytes() != index and steps(machine) == []
    git(machine, "rm", "-q", "--cached", "src/main.c")
    assert outline(machine) == [("outside", ".git/index")]


@pytest.mark.parametrize("history, word", [
    ({"max_bytes": "lots"}, "max_bytes"), ({"max_file_bytes": 0}, "max_file_bytes"), ({"enable": True}, "enabled"),
    ({"exclude": ["../x"]}, "../x"), ({"include": "a"}, "include"), ({"exclude": ["!a"]}, "wildcards"),
])
def test_a_bad_setting_is_named(machine, history, word):
    machine.configure("sonbal", history=history)
    done = machine.sonbal("history")
    assert done.returncode == 1 and "sonbal.json:" in done.stderr and word in done.stderr
