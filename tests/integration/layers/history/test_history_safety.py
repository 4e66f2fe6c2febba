"""What a hostile command, or a client, cannot do with the history."""

import subprocess
import time

import pytest
from support.history import diff, outline, repository, run, snapshot, steps, store, undo
from support.machine import SONBAL
from support.processes import wait_for_file
from support.project import locked, write, write_rules
from support.repositories import Trap
from support.sandbox import CANARY, git, project_file, put, rule


def stored_contents(machine):
    """The bytes of the store. A short text does not compress, and so shows in them."""
    return b"".join(path.read_bytes() for path in store(machine).rglob("*") if path.is_file())


def test_a_command_cannot_read_or_change_the_history(machine):
    put(machine.root / "a.txt", CANARY)
    machine.configure("sandbox", enabled=True, rules=[rule("fs_write", "allow", machine.folder)])
    server = locked(machine)
    run(server, "rm a.txt")
    result = run(server, f"cat {store(machine)}/history.db* || true; rm -rf {store(machine)} || true; echo ran")
    assert result.out == "ran\n"
    undo(machine, 1)
    assert (machine.root / "a.txt").read_text() == CANARY


def test_what_the_sandbox_hides_is_never_stored_or_restored_over(machine):
    for name in ".env", "deep/key.pem", "private/notes", "target":
        put(machine.root / name)
    put(machine.root / "plain", "visible-5d1f")
    (machine.root / "prod.env").symlink_to("target")
    project_file(machine.root, rules=[rule("fs_read", "deny", "private", "later")])
    server = locked(machine)
    put(machine.root / ".env.local")
    run(server, "rm plain; echo own > made.pem")
    assert b"visible-5d1f" in stored_contents(machine) and CANARY.encode() not in stored_contents(machine)
    project_file(machine.root, rules=[rule("fs_read", "deny", "private", "plain")])
    put(machine.root / "plain")
    assert "hidden" in undo(machine, "--force")
    assert (machine.root / "plain").read_text() == CANARY and not (machine.root / "made.pem").exists()
    assert CANARY.encode() not in stored_contents(machine)


def test_the_tools_neither_show_nor_undo_the_users_steps(machine):
    put(machine.root / "notes.txt")
    server = locked(machine)
    run(server, "true")
    (machine.root / "notes.txt").unlink()
    write(server, "a.txt", "a")
    assert outline(machine) == [("outside", "notes.txt"), ("write_file", "a.txt")]
    assert [step["step"] for step in server.call("list_changes")["steps"]] == [2]
    server.call("list_changes", step=1).assert_error("not_found")
    server.call("undo_changes", step=1).assert_error("not_found")
    assert CANARY.encode() in diff(machine, 1)


def test_a_secret_that_the_user_deleted_does_not_come_back_in_a_diff(machine):
    put(machine.root / "near.txt", "pin=4711\nold\n")
    put(machine.root / "far.txt", f"{CANARY}\n" + "1\n" * 9)
    server = locked(machine)
    run(server, "echo added | tee -a near.txt far.txt")
    assert "pin=4711" in server.call("list_changes", step=1)["diff"]
    subprocess.run(["sed", "-i", "1d", "near.txt", "far.txt"], cwd=machine.root, check=True)
    shown = server.call("list_changes", step=1)
    assert shown["diff"].count("+added") == 2
    assert CANARY not in shown["diff"] + shown.text and "4711" not in shown["diff"] + shown.text


def test_a_deleted_secret_stays_out_of_diffs_after_its_file_was_moved(machine):
    put(machine.root / "a.txt", f"{CANARY}\nkept\n")
    server = locked(machine)
    run(server, "echo added >> a.txt")
    run(server, "mv a.txt b.txt")
    put(machine.root / "b.txt", "kept\nadded\n")
    for _ in "before a checkpoint", "after one":
        shown = [server.call("list_changes", step=step)["diff"] for step in (1, 2)]
        assert all("+added" in each and CANARY not in each for each in shown)
        run(server, "true")


@pytest.mark.parametrize("first, edited", [("mv a.txt b.txt", "b.txt"), ("rm a.txt", "a.txt")])
def test_a_clients_undo_does_not_bring_back_a_secret_that_the_user_deleted(machine, first, edited):
    put(machine.root / "a.txt", f"{CANARY}\nkept\n")
    server = locked(machine)
    run(server, first)
    if edited == "a.txt":
        assert server.call("undo_changes", step=1)["status"] == "ok"
    put(machine.root / edited, "kept\n")
    run(server, f"rm {edited}")
    result = server.call("undo_changes", step=1)
    assert (result["status"], result["paths"]) == ("conflict", ["a.txt"]) and not (machine.root / "a.txt").exists()
    undo(machine, 1)
    assert CANARY in (machine.root / "a.txt").read_text()


def test_a_build_that_follows_an_edit_does_not_forbid_undoing_it(machine):
    line = "export const answer = 42;\n"
    for name in "source.ts", "built.js":
        put(machine.root / name, line)
    server = locked(machine)
    run(server, "echo new > source.ts")
    put(machine.root / "built.js", "new\n")
    assert server.call("undo_changes", step=1)["status"] == "ok"
    assert (machine.root / "source.ts").read_text() == line


def test_the_tools_follow_the_rules_in_force_now(machine):
    for name in "denied.txt", "refused.csv", "plain.txt":
        put(machine.root / name, name + CANARY * (name != "plain.txt"))
    server = locked(machine)
    run(server, "rm *")
    project_file(machine.root, rules=[rule("fs_read", "deny", "denied.txt")])
    write_rules(machine, files={"allowed_extensions": [".txt"]})
    shown = server.call("list_changes", step=1)
    assert "-plain.txt" in shown["diff"] and CANARY not in str(shown) and "denied" not in str(shown)
    assert server.call("undo_changes", step=1)["paths"] == ["plain.txt", "refused.csv"]


def test_settings_and_hooks_come_back_only_through_the_users_undo(machine):
    server = locked(machine)
    run(server, "mkdir -p sub/.sonbal frozen; echo x > sub/.sonbal/rules.json; echo x > frozen/file; echo x > plain")
    run(server, "mkdir -p inner/.git/hooks.d/hooks; echo x > inner/.git/hooks.d/hooks/pre-commit")
    undo(machine, 2)
    run(server, "rm -rf sub frozen plain")
    project_file(machine.root, rules=[rule("fs_write", "deny", "frozen")])
    last = steps(machine)[-2]["step"]
    result = server.call("undo_changes", step=last)
    assert result["paths"] == ["plain", "sub"] and "sub/.sonbal/rules.json" in result.text
    said = undo(machine, last) + undo(machine, 3)
    for path in "sub/.sonbal/rules.json", "frozen/file", "inner/.git/hooks.d/hooks/pre-commit":
        assert f"setting   {path}" in said and (machine.root / path).exists()


def test_a_clients_undo_completes_no_repository_that_runs_a_program(machine):
    repository(machine)
    trap, server = Trap(machine), locked(machine)
    run(server, "git init -q --separate-git-dir=inner x; rm -r inner/hooks")
    run(server, "rm -r inner/refs")
    removal = steps(machine)[-1]["step"]
    run(server, f"{trap.setting} >> inner/config")
    git(machine, "init", "-q", "users")
    git(machine, "config", "core.pager", "cat", cwd=machine.root / "users")
    assert "inner/refs" in server.call("undo_changes", step=removal)["paths"]
    assert not trap.is_sprung(machine.root / "x")
    assert "fsmonitor" in (machine.root / "inner/config.sandbox").read_text()
    git(machine, "init", "-q", "later")
    git(machine, "config", "core.pager", "cat", cwd=machine.root / "later")
    run(server, "true")
    for name in "users", "later":
        assert git(machine, "config", "--local", "core.pager", cwd=machine.root / name) == "cat\n"


@pytest.mark.parametrize("name", ["store", "store.git"])
def test_a_git_folder_of_any_name_keeps_its_settings_from_the_tools(machine, name):
    git(machine, "init", "-q", f"--separate-git-dir={name}")
    git(machine, "remote", "add", "origin", f"https://me:{CANARY}@git.example/app")
    server = locked(machine)
    run(server, "echo added > a.txt")
    step = steps(machine)[-1]["step"]
    shown = server.call("list_changes", step=step)
    assert "+added" in shown["diff"] and CANARY not in shown["diff"] + shown.text
    assert server.call("undo_changes", step=step)["paths"] == ["a.txt"]
    assert (machine.root / name / "config").is_symlink()


def test_a_protected_file_is_not_replaced_under_a_running_command(machine):
    repository(machine)
    hook = put(machine.root / ".git/hooks/pre-commit", "old")
    server = locked(machine)
    run(server, "true")
    put(hook, "new")
    job = server.call("start_process", argv=["sleep", "600"])
    assert "jobs end" in undo(machine, 1, status=1) and hook.read_text() == "new"
    server.cancel(job)
    server.finish(job)
    assert ".git/hooks/pre-commit" in undo(machine, 1) and hook.read_text() == "old"


def test_a_link_in_a_folders_place_leads_no_undo_outside(machine):
    outside = put(machine.folder / "outside/file").parent
    put(machine.root / "folder/file", "inside")
    server = locked(machine)
    run(server, "rm folder/file")
    run(server, f"rmdir folder; ln -s {outside} folder")
    assert server.call("undo_changes", step=1)["paths"] == ["folder"]
    undo(machine, 1, "--force")
    assert snapshot(outside) == {"file": ("0o100644", CANARY.encode())}
    assert (machine.root / "folder/file").read_text() == "inside"
    assert CANARY.encode() not in stored_contents(machine)


def test_a_link_swapped_in_after_an_undo_has_planned_leads_nowhere(machine):
    (outside := machine.folder / "outside").mkdir()
    for name in [f"first/{number}" for number in range(1000)] + ["last/file"]:
        put(machine.root / name, "inside")
    run(locked(machine), "rm -r first last/file")
    with subprocess.Popen([SONBAL, "undo"], **machine.options(stdout=subprocess.DEVNULL)) as process:
        while process.poll() is None and not (machine.root / "first").exists():
            time.sleep(0.0002)
        (machine.root / "last").rename(machine.root / "moved")
        (machine.root / "last").symlink_to(outside)
    assert len(list((machine.root / "first").iterdir())) == 1000 and snapshot(outside) == {}


SWAP = """
import ctypes, os
open("started", "w").close()
while not os.path.exists("stop"):
    ctypes.CDLL(None).renameat2(-100, b"folder", -100, b"link", 2)
"""


def test_a_link_swapped_in_during_checkpoints_and_restores_leads_nowhere(machine):
    outside = machine.folder / "outside"
    for number in range(20):
        put(outside / f"{number}")
        put(machine.root / f"folder/{number}", "inside")
    (machine.root / "link").symlink_to(outside)
    untouched = snapshot(outside)
    server = locked(machine)
    run(server, "rm folder/1*")
    server.call("start_process", argv=["python3", "-c", SWAP])
    wait_for_file(machine.root / "started")
    for _ in range(6):
        machine.sonbal("undo", "1", "--force")
        for _ in range(4):
            run(server, "true")
    put(machine.root / "stop", "")
    assert len(steps(machine)) > 3
    assert snapshot(outside) == untouched and CANARY.encode() not in stored_contents(machine)


def test_a_password_in_a_command_stays_out_of_the_history(machine):
    server = locked(machine)
    assert server.call("run_process", argv=["env", f"API_TOKEN={CANARY}", "touch", "a"])["exit_code"] == 0
    assert steps(machine)[0]["argv"][-1] == "a" and CANARY.encode() not in stored_contents(machine)


def test_undo_changes_takes_the_current_token_and_no_other(machine):
    server = locked(machine)
    write(server, "a.txt", "new\n")
    server.rotate(machine.root)
    server.call("undo_changes", step=1).assert_error("stale_workspace_token")
    assert server.call("undo_changes", step=1, workspace_token=server.token)["paths"] == ["a.txt"]


def test_the_draft_of_a_killed_write_does_not_keep_its_folder_from_being_undone(machine):
    run(locked(machine), "mkdir made; echo a > made/a")
    put(machine.root / "made/.sonbal-draft", "half")
    undo(machine, 1)
    assert not (machine.root / "made").exists()
