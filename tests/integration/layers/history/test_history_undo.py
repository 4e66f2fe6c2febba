"""`sonbal undo`, undo_changes, and the bound on the store."""

import os
import random
import signal
import sqlite3
import stat
from contextlib import closing

import pytest
from support.history import outline, recorder, repository, run, snapshot, steps, store, store_bytes, undo
from support.machine import FULL, SONBAL
from support.processes import state, wait_for_file, wait_until
from support.project import locked, report, serving, write, write_rules
from support.sandbox import git, put

COMMIT = "git -c user.name=A -c user.email=a@example.net commit -q"


def test_everything_comes_back_after_rm_rf(each_user):
    machine, root = each_user, each_user.root
    repository(machine)
    git(machine, "gc", "-q")
    put(root / "src/main.c", "staged\n")
    git(machine, "add", "-A")
    for name in "notes", "ignored.log", "-odd \n*name", os.fsdecode(b"\xff%41"), "locked/file", "deep/" * 70 + "file":
        put(root / name, name.encode(errors="replace").decode())
    (root / "large").write_bytes(random.Random(1).randbytes(2_500_000))
    (root / "empty").mkdir(0o710)
    (root / "link").symlink_to("/etc/nowhere")
    os.mkfifo(root / "pipe")
    (root / "notes").chmod(0o751)
    (root / "locked").chmod(0o555)
    server = locked(machine)
    run(server, "true")
    said = git(machine, "status", "--porcelain"), git(machine, "fsck")
    before = snapshot(root)
    run(server, "chmod u+w locked; rm -rf -- * .git .gitignore || true")
    assert not (root / ".git/objects").exists()
    undo(machine)
    assert snapshot(root) == before
    assert (git(machine, "status", "--porcelain"), git(machine, "fsck")) == said


def test_what_a_command_made_unreadable_comes_back(unprivileged):
    machine = unprivileged
    for name in "file", "folder/inner", "shut/inner":
        put(machine.root / name, "old")
    server = locked(machine)
    before = snapshot(machine.root)
    run(server, "echo new > made; echo new > shut/inner; chmod 0 file folder made; chmod 555 shut")
    undo(machine)
    assert snapshot(machine.root) == before


def test_undo_restores_only_its_step_and_can_be_undone(machine):
    put(machine.root / "a.txt", "old")
    server = locked(machine)
    run(server, "echo new > a.txt; mkdir made; touch made/b made/c")
    put(machine.root / "made/mine")
    changed = snapshot(machine.root)
    assert report(machine, "undo", "--dry-run")["removed"] == ["made/b", "made/c"]
    assert snapshot(machine.root) == changed
    assert "`sonbal undo 3` takes that back" in undo(machine)
    assert sorted(snapshot(machine.root)) == ["a.txt", "made", "made/mine"]
    assert (machine.root / "a.txt").read_text() == "old"
    assert "Nothing is left" in undo(machine)
    undo(machine, 3)
    assert snapshot(machine.root) == changed
    assert machine.sonbal("undo", "--", "b", cwd=machine.root / "made").returncode == 0
    assert outline(machine)[-1] == ("undo", "made/b")


def test_a_path_that_has_changed_since_stops_the_whole_undo(machine):
    server = locked(machine)
    run(server, "echo agent > a.txt; echo agent > b.txt")
    put(machine.root / "b.txt", "mine")
    changed = snapshot(machine.root)
    result = server.call("undo_changes", step=1)
    assert (result["status"], result["paths"]) == ("conflict", ["b.txt"])
    assert "b.txt has changed since" in undo(machine, status=1)
    assert snapshot(machine.root) == changed
    undo(machine, "--force")
    assert snapshot(machine.root) == {}
    undo(machine, steps(machine)[-1]["step"])
    assert snapshot(machine.root) == changed


@pytest.mark.parametrize("version", [2, 4])
def test_undoing_a_commit_keeps_its_objects_and_ignores_a_refreshed_index(machine, version):
    repository(machine)
    git(machine, "update-index", "--index-version", version)
    first = git(machine, "rev-parse", "HEAD")
    server = locked(machine)
    run(server, f"echo new > new.c; git add -A; {COMMIT} -m Second; git repack -q")
    second = git(machine, "rev-parse", "HEAD").strip()
    index = (machine.root / ".git/index").read_bytes()
    os.utime(machine.root / "src/main.c", (1e9, 1e9))
    git(machine, "status")
    assert (machine.root / ".git/index").read_bytes() != index
    undo(machine)
    assert (git(machine, "rev-parse", "HEAD"), git(machine, "status", "--porcelain")) == (first, "")
    assert git(machine, "show", f"{second}:new.c") == "new\n"


def test_a_file_that_was_not_kept_is_set_aside_and_not_lost(machine):
    machine.configure("sonbal", history={"max_file_bytes": 100})
    put(machine.root / "big", "x" * 1000)
    server = locked(machine)
    before = snapshot(machine.root)
    run(server, "mv big moved; seq 1000 > made")
    after = snapshot(machine.root)
    assert server.call("undo_changes", step=1)["paths"] == []
    undo(machine)
    assert snapshot(machine.root) == before
    undo(machine, 2)
    assert snapshot(machine.root) == after
    run(server, "seq 500 > fresh")
    run(server, "cat fresh fresh > archive; rm fresh")
    assert "archive" in undo(machine) and (machine.root / "archive").exists()


def test_a_set_aside_file_that_came_back_and_was_changed_is_too_large_and_not_damaged(machine):
    machine.configure("sonbal", history={"max_file_bytes": 100})
    server = locked(machine)
    run(server, "seq 1000 > big")
    undo(machine)
    undo(machine, 2)
    run(server, "echo more >> big; echo new > small")
    said = undo(machine)
    assert "big (over history.max_file_bytes)" in said and "damaged" not in said
    assert (machine.root / "big").read_text().endswith("1000\nmore\n") and not (machine.root / "small").exists()


@pytest.mark.parametrize("mode", [0o777, 0o500])
def test_the_roots_own_mode_is_restored(unprivileged, mode):
    machine, root = unprivileged, unprivileged.root
    root.chmod(0o750)
    server = locked(machine)
    run(server, f"touch ./-new new; chmod {mode:o} .")
    assert outline(machine) == [("run_process", "-new", "new", ".")]
    undo(machine)
    assert stat.S_IMODE(root.stat().st_mode) == 0o750 and not (root / "new").exists()
    undo(machine, 2)
    assert stat.S_IMODE(root.stat().st_mode) == mode and (root / "new").exists() and (root / "-new").exists()
    root.chmod(0o750)


def test_the_tools_list_show_and_undo_a_clients_steps(machine):
    put(machine.root / "a.txt", "old\n")
    server = locked(machine)
    write(server, "a.txt", "new\n")
    run(server, "mkdir d; echo b > d/b.txt")
    assert [step["step"] for step in server.call("list_changes")["steps"]] == [1, 2]
    assert [step["added"] for step in server.call("list_changes", path="./d/")["steps"]] == [["d/b.txt"]]
    shown = server.call("list_changes", step=1)
    assert "-old\n+new\n" in shown["diff"] and "-old\n+new\n" in shown.text
    done = server.call("undo_changes", step=1)
    assert (done["status"], done["step"], done["paths"]) == ("ok", 3, ["a.txt"])
    assert server.call("undo_changes", step=3)["step"] == 4
    assert (machine.root / "a.txt").read_text() == "new\n"
    server.call("undo_changes", step=99).assert_error("not_found", "list_changes")
    server.call("undo_changes", step=1, force=True).assert_error("invalid_arguments", "force")


@pytest.mark.parametrize("arguments, status, word", [
    (["7"], 1, "no step 7"), (["a.txt"], 2, "put --"), (["1", "2"], 2, "one step"), (["0"], 2, "not a step"),
    (["1", "--since", "1"], 2, "one step"), (["--", "../x"], 2, "not in the project"),
])
def test_a_wrong_argument_changes_nothing(machine, arguments, status, word):
    write(locked(machine), "a.txt", "a")
    assert word in undo(machine, *arguments, status=status) and (machine.root / "a.txt").exists()


def test_contents_are_compressed_and_stored_once(machine):
    noise = random.Random(1).randbytes(1_200_000)
    for number in range(5):
        (machine.root / f"copy{number}").write_bytes(noise)
    (machine.root / "zeros").write_bytes(bytes(20_000_000))
    server = locked(machine)
    run(server, "rm *")
    server.close()
    assert store_bytes(machine) < 1_600_000
    assert stat.S_IMODE(store(machine).stat().st_mode) == 0o700


@pytest.mark.parametrize("flood", ["head -c 300000 /dev/urandom > flood", "head -c 300000 /dev/urandom > flood-$N"])
def test_a_flood_of_data_cannot_push_out_the_state_before_the_server(machine, flood):
    bound = 2 * 1024 * 1024
    machine.configure("sonbal", history={"max_bytes": bound})
    put(machine.root / "earlier", "from an earlier session")
    (machine.root / "precious").write_bytes(random.Random(1).randbytes(100_000))
    before = snapshot(machine.root)
    with closing(locked(machine)) as server:
        run(server, "rm earlier")
    server = serving(machine)
    run(server, "rm precious")
    for number in range(10):
        run(server, f"N={number}; {flood}")
        assert store_bytes(machine) <= bound
    assert "not covered" not in write(server, "small.txt", "still kept").text
    assert any("merged_through" in step or "not_kept" in step for step in steps(machine))
    undo(machine, "--since", 1)
    assert snapshot(machine.root) == before


@pytest.mark.soak
def test_a_flood_of_steps_is_merged(machine):
    put(machine.root / "precious")
    before = snapshot(machine.root)
    server = locked(machine)
    run(server, "rm precious")
    skipped = 0 if FULL else 990
    with closing(sqlite3.connect(store(machine) / "history.db")) as database, database:
        for _ in range(skipped):
            database.execute("INSERT INTO steps(time, session, owner, details)"
                             " SELECT time, session, owner, details FROM steps WHERE step = 1")
    for number in range(1010 - skipped):
        server.reply(server.begin_call("run_process", argv=["mkdir" if number % 2 else "touch", str(number)]))
    listed = steps(machine)
    assert len(listed) <= 1000 and listed[0]["merged_through"] > 1 and listed[-1]["step"] == 1011
    assert "merged into step 1" in undo(machine, 2, status=1)
    undo(machine, "--since", 1)
    assert snapshot(machine.root) == before


def test_old_sessions_are_dropped_to_make_room(machine):
    machine.configure("sonbal", history={"max_bytes": "2M"})
    write_rules(machine)
    for _ in range(5):
        with closing(serving(machine)) as server:
            assert "not covered" not in run(server, "head -c 400000 /dev/urandom > file").text
    assert 1 < steps(machine)[0]["step"] < 5
    assert "dropped" in undo(machine, 1, status=1)


def large_pack(machine):
    machine.configure("sonbal", history={"max_bytes": "1M", "max_file_bytes": "100K"})
    (machine.root / "noise").write_bytes(random.Random(1).randbytes(1_500_000))
    repository(machine)
    git(machine, "gc", "-q")
    (machine.root / "noise").unlink()
    return next(machine.root.glob(".git/objects/pack/*.pack"))


def test_a_pack_is_linked_whatever_its_size(machine):
    pack = large_pack(machine)
    server = locked(machine)
    run(server, "true")
    before = snapshot(machine.root)
    assert pack.stat().st_nlink == 2 and store_bytes(machine) < 1024 * 1024
    run(server, "rm -rf .git || true")
    undo(machine)
    assert snapshot(machine.root) == before


def test_a_linked_pack_that_a_command_spoilt_is_not_restored(machine):
    pack = large_pack(machine)
    server = locked(machine)
    run(server, f"chmod u+w {pack}; printf junk | dd of={pack} seek=9 conv=notrunc; rm {pack}")
    assert "damaged" in undo(machine, status=1) and not pack.exists()


@pytest.mark.parametrize("damage", ["garbage", "later version"])
def test_with_a_damaged_store_work_goes_on_and_says_that_it_is_not_covered(machine, damage):
    with closing(locked(machine)) as server:
        write(server, "a.txt", "a")
    if damage == "garbage":
        (store(machine) / "history.db").write_bytes(b"garbage" * 1000)
    else:
        with closing(sqlite3.connect(store(machine) / "history.db")) as database:
            database.execute("PRAGMA user_version = 2")
    server = serving(machine)
    for result in write(server, "b.txt", "b"), run(server, "touch c"):
        assert "not covered" in result["notes"][-1] and "--clear" in result["notes"][-1]
    server.call("list_changes").assert_error("history_unavailable", "--clear")
    assert "--clear" in undo(machine, status=1)
    assert machine.sonbal("history", "--clear").returncode == 0
    assert "not covered" not in run(server, "rm c").text
    assert outline(machine) == [("run_process", "c")]


def test_clearing_beside_a_running_server_starts_anew(machine):
    server = locked(machine)
    write(server, "a.txt", "a")
    assert machine.sonbal("history", "--clear").returncode == 0
    assert steps(machine) == []
    run(server, "rm a.txt")
    undo(machine)
    assert (machine.root / "a.txt").read_text() == "a"


def test_a_damaged_content_is_never_restored(machine):
    put(machine.root / "a.txt", "old")
    server = locked(machine)
    write(server, "a.txt", "new")
    server.close()
    with closing(sqlite3.connect(store(machine) / "history.db")) as database, database:
        database.execute("UPDATE chunks SET data = CAST(replace(data, 'old', 'odd') AS BLOB)")
    assert "damaged" in undo(machine, status=1)
    assert snapshot(machine.root) == {"a.txt": ("0o100644", b"new")}


def on_small_disk(machine, script="true"):
    """A server whose histories lie on a disk of 2 MiB, on which `script` has run."""
    disk = machine.state / "history"
    disk.mkdir(parents=True)
    write_rules(machine)
    mount = f'mount -t tmpfs -o size=2m none {disk} && (cd {disk}; {script}); exec "$@"'
    return serving(machine, launcher=("unshare", "-Urm", "sh", "-c", mount, "sh", SONBAL))


def test_the_history_does_not_fill_its_disk(machine):
    server = on_small_disk(machine)
    assert "big (no room" in run(server, "head -c 3000000 /dev/urandom > big").text
    assert "not covered" not in write(server, "a.txt", "a").text
    assert server.call("undo_changes", step=2)["paths"] == ["a.txt"]


def test_with_a_full_disk_work_goes_on_and_is_covered_again_later(machine):
    os.mkfifo(signal_path := machine.folder / "free")
    with open(os.open(signal_path, os.O_RDWR), "wb", 0) as free:
        cleaner = f"(read _ <{signal_path}; rm filler; touch {machine.folder}/freed) <&- >&- &"
        server = on_small_disk(machine, f"cat /dev/zero > filler; {cleaner}")
        for result in run(server, "touch a"), write(server, "b.txt", "b"):
            assert "not covered" in result.text and "is full" in result.text
        free.write(b"\n")
        wait_for_file(machine.folder / "freed")
    assert "not covered" not in write(server, "c.txt", "c").text
    assert [step["added"] for step in server.call("list_changes")["steps"]] == [["c.txt"]]


def test_a_file_with_a_secrets_name_and_no_secret_is_covered(machine):
    put(machine.root / "tests/server.key", "published")
    repository(machine)
    put(machine.root / ".npmrc", "save-exact=true\n")
    put(machine.root / ".envrc", "use nix\n")
    server = locked(machine)
    run(server, "true")
    git(machine, "add", ".envrc")
    git(machine, "commit", "-qm", "Second")
    before = snapshot(machine.root)
    run(server, "rm tests/server.key .npmrc .envrc")
    undo(machine)
    assert snapshot(machine.root) == before


def test_a_killed_recorder_is_replaced(machine):
    server = locked(machine)
    write(server, "a.txt", "a")
    helper = recorder(server)
    os.kill(helper, signal.SIGKILL)
    wait_until(lambda: state(helper) is None, "the recorder to be reaped")
    run(server, "rm a.txt")
    assert outline(machine) == [("write_file", "a.txt"), ("run_process", "a.txt")]


def test_a_path_that_the_step_did_not_change_is_an_error(machine):
    server = locked(machine)
    run(server, "touch a.txt b.txt")
    assert "step 1 did not change c.txt" in undo(machine, "--", "a.txt", "c.txt", status=1)
    assert (machine.root / "a.txt").exists()
    undo(machine, "--", "a*", "b.txt")
    assert not list(machine.root.glob("*.txt"))


def test_gits_inner_files_do_not_crowd_out_the_rest_of_an_undo(machine):
    repository(machine)
    server = locked(machine)
    run(server, f"echo new > z.txt; git add z.txt; {COMMIT} -m Second")
    assert server.call("undo_changes", step=steps(machine)[-1]["step"])["paths"] == [".git", "z.txt"]
    run(server, "git init -q inner; ls inner/.git/hooks/*.sample")
    settings = report(machine, "undo", "--dry-run")["settings"]
    assert "inner/.git/hooks" in settings and not any(path.endswith(".sample") for path in settings)
