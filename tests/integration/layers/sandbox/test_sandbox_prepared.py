"""A root's sandbox is built once, and each call still sees exactly what a new one would show."""

import os
import random
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from support.machine import FULL, SOURCE, Machine
from support.processes import children, descendants, gate, state, wait_for_file, wait_until
from support.project import locked, write
from support.sandbox import CANARY, assert_covered_again, fails, git, passes, prints, project_file, put, rule, sandboxed, waiting_for_cover, with_inotify_limit

FOLDERS = ["a", "a/b", "a/b/c", "d", "keys"]
# Only a rule hides the first three. The next two are secrets by their names.
NAMES = ["x.pvt", "y.pvt", "z.example.pvt", "w.pem", ".env", "note"]
PATTERNS = ["**/*.pvt", "*/.env", ".env", "a/b", "keys", "a/**/note", "d/*", "**/b/*"]
SURVEY = """find . ../opened -name .git -prune -o -print 2>/dev/null | LC_ALL=C sort | while read -r path; do
    [ -w "$path" ] && printf 'writable '
    [ -f "$path" ] && read -r text <"$path" && printf '%s ' "$text"
    echo "$path"
done
cut -d' ' -f5,6 /proc/self/mountinfo | grep -v /run/sonbal | LC_ALL=C sort"""


def denying(capability, *match, exceptions=()):
    return {**rule(capability, "deny", *match), **({"except": list(exceptions)} if exceptions else {})}


@pytest.fixture
def outside_tmp(monkeypatch):
    """Under /tmp, the mount points of earlier rules would stay in the server's private /tmp."""
    monkeypatch.setattr(tempfile, "tempdir", "/var/tmp")
    with closing(Machine()) as machine:
        yield machine


def launcher_of(server):
    wait_until(lambda: len(children(server.pid)) == 1, "the launcher to be the only helper")
    return children(server.pid)[0]


def settled_helpers(server, count):
    """The launcher's children, once the spare ones have been made."""
    launcher = launcher_of(server)
    wait_until(lambda: sum(state(pid) == "S" for pid in children(launcher)) == count == len(children(launcher)),
               "the spare processes")
    return children(launcher)


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def relink(machine, path):
    """The same inode comes back under the same name, but its mount is gone."""
    other = machine.folder / "other-name"
    os.link(path, other, follow_symlinks=False)
    path.unlink()
    other.rename(path)


def change_at_random(machine, chance, server):
    tops = [machine.root] * 4 + [machine.folder / "opened"]

    def folder():
        return chance.choice(tops) / chance.choice(FOLDERS)

    def file():
        return chance.choice([folder(), folder(), machine.root]) / chance.choice(NAMES)

    def save():
        path = file()
        path.parent.mkdir(parents=True, exist_ok=True)
        put(machine.root / "draft", f"text-{chance.randrange(1000)}\n").rename(path)

    def link():
        path = chance.choice([file, folder])()
        remove(path)
        path.symlink_to(os.path.relpath(chance.choice([file, folder])(), path.parent))

    def rules():
        exceptions = chance.sample(["**/*.example.pvt", "keys/note", "a/b/c"], chance.randrange(3))
        machine.configure("sandbox", enabled=True, rules=[
            denying("fs_read", *chance.sample(PATTERNS, 2), exceptions=exceptions),
            denying("fs_write", chance.choice(PATTERNS), exceptions=exceptions),
            rule(chance.choice(["fs_read", "fs_write"]), "allow", machine.folder / "opened")])

    def repository():
        remove(machine.root / ".git") if (machine.root / ".git").exists() else git(machine, "init", "-q")

    def from_inside():
        path = file()
        server.sh(f"mkdir -p {path.parent}; echo made > {path}; mv {folder()} {folder()}")

    steps = [save] * 5 + [lambda: relink(machine, file()), link, rules, repository, from_inside, lambda: remove(file()),
                          lambda: remove(folder()), lambda: folder().rename(folder()),
                          lambda: remove(machine.folder / "opened")]
    try:
        chance.choice(steps)()
    except (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError):
        pass
    except OSError as error:
        assert error.strerror in ("Directory not empty", "Invalid argument", "Too many levels of symbolic links")


def overflow_the_watcher(machine):
    queued = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    names = [put(machine.root / "noise", ""), machine.root / "more-noise"]
    for turn in range(queued // 2 + 2):
        os.rename(names[turn % 2], names[1 - turn % 2])
    for name in names:
        name.unlink(missing_ok=True)


@pytest.mark.soak
@pytest.mark.parametrize("watcher", ["works", "overflows", "out of watches", "missing"])
def test_after_any_changes_a_call_sees_what_a_new_server_shows(outside_tmp, watcher):
    machine = outside_tmp
    launcher = {"out of watches": with_inotify_limit("watches", 9), "missing": with_inotify_limit("instances", 0),
                }.get(watcher, with_inotify_limit("instances", 128))
    chance = random.Random(watcher)
    machine.configure("sandbox", enabled=True, rules=[denying("fs_read", "**/*.pvt", ".env")])
    server = machine.ready(launcher=launcher)
    seen = set()
    for turn in range(400 if FULL else 12):
        if watcher == "overflows" and turn % 6 == 1:
            overflow_the_watcher(machine)
        for _ in range(chance.randint(1, 8)):
            change_at_random(machine, chance, server)
        names = [f"{folder}/{name}" for folder, name in zip(chance.choices(FOLDERS, k=3), chance.choices(NAMES, k=3))]
        fresh = machine.ready(launcher=launcher)
        ours, theirs = ([*passes(each, "set +e; " + SURVEY).splitlines(),
                         *((read["status"], read.get("content")) for read in map(each.read, names))]
                        for each in (server, fresh))
        fresh.close()
        assert ours == theirs, turn
        seen.add(str(ours))
    assert len(seen) > 6 and any("text-" in survey for survey in seen)


def test_a_secret_that_returns_with_the_same_inode_is_covered_again(machine):
    secret = put(machine.root / ".own")
    server = sandboxed(machine, denying("fs_read", ".own"))
    passes(server, "true")
    relink(machine, secret)
    assert prints(server, "cat .own; echo ran") == "ran\n"


def test_a_frozen_file_that_returns_with_the_same_inode_is_frozen_again(machine):
    frozen = put(machine.root / "frozen")
    server = sandboxed(machine, denying("fs_write", "frozen"))
    passes(server, "true")
    relink(machine, frozen)
    assert prints(server, "echo changed > frozen; echo ran") == "ran\n"
    assert frozen.read_text() == CANARY


def test_a_change_that_the_watcher_lost_is_found(machine):
    (machine.root / "quiet/folder").mkdir(parents=True)
    server = sandboxed(machine, denying("fs_read", "**/.own"))
    passes(server, "true")
    settled_helpers(server, 1)
    overflow_the_watcher(machine)
    put(machine.root / "quiet/folder/.own")
    assert prints(server, "cat quiet/folder/.own; echo ran") == "ran\n"


def test_a_command_finds_nothing_of_an_earlier_one_but_home_tmp_and_the_workspace(each_user):
    server = sandboxed(each_user)
    survey = "ls -A /dev/shm /dev/pts; tail -n +2 /proc/sysvipc/shm; umask; ulimit -n; cd /proc; echo [0-9]*"
    first = passes(server, survey)
    passes(server, "touch /dev/shm/left; ipcmk -M 4096; umask 077; ulimit -n 20; sleep 100 & touch ~/a /tmp/b")
    fails(server, "touch /dev/left", "touch /left", "touch /run/left")
    assert passes(server, survey) == first and passes(server, "cat ~/a /tmp/b") == ""


def test_two_commands_at_once_share_no_process_and_no_shared_memory(each_user):
    server = sandboxed(each_user)
    server.start("sh", "-c", f"touch /dev/shm/mine && ipcmk -M 4096 && echo > ready; {gate('never')}")
    wait_for_file(each_user.root / "ready")
    assert passes(server, "ls /dev/shm; tail -n +2 /proc/sysvipc/shm; cd /proc; echo [0-9]*") == "1 2\n"


def test_what_a_rule_opens_under_dev_shm_is_there_beside_the_commands_own(machine):
    opened = Path("/dev/shm") / machine.folder.name
    try:
        put(opened / "file", "shared")
        server = sandboxed(machine, rule("fs_write", "allow", opened))
        assert passes(server, f"touch /dev/shm/own {opened}/new; cat {opened}/file") == "shared"
        assert (opened / "new").exists() and passes(server, "ls /dev/shm") == f"{opened.name}\n"
    finally:
        shutil.rmtree(opened)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
@pytest.mark.parametrize("victim", ["launcher", "spares"])
def test_a_killed_or_stopped_helper_costs_one_rebuild(each_user, victim, number):
    put(each_user.root / ".own")
    put(each_user.root / "file", "text")
    server = sandboxed(each_user, denying("fs_read", ".own"))
    passes(server, "echo kept > /tmp/item")
    for _ in range(3):
        assert server.read("file")["content"]["data"] == "text"
        spares = settled_helpers(server, 2)
        victims = spares if victim == "spares" else [launcher_of(server)]
        for pid in victims:
            os.kill(pid, number)
        assert prints(server, "cat .own /tmp/item") == "kept\n"
        wait_until(lambda: all(state(pid) is None for pid in victims + spares), "the old helpers to go")


def test_a_job_ends_with_its_launcher_since_nothing_else_watches_its_secrets(each_user):
    server = sandboxed(each_user)
    job = server.start("sh", "-c", f"echo > ready; {gate('never')}")
    wait_for_file(each_user.root / "ready")
    processes = descendants(server.pid)
    os.kill(launcher_of(server), signal.SIGKILL)
    assert server.finish(job)["status"] == "execution_failed"
    assert all(state(pid) is None for pid in processes)
    assert passes(server, "echo ran") == "ran\n"


@pytest.mark.parametrize("stopped", [False, True])
def test_no_helper_survives_a_killed_server(each_user, stopped):
    put(each_user.root / "file")
    server = sandboxed(each_user)
    server.read("file")
    server.start("sh", "-c", f"trap '' TERM; echo > ready; {gate('never')}")
    wait_for_file(each_user.root / "ready")
    helpers = [launcher_of(server), *settled_helpers(server, 3)]
    processes = descendants(server.pid)
    server.process.send_signal(signal.SIGSTOP)
    for pid in helpers if stopped else []:
        os.kill(pid, signal.SIGSTOP)
    server.process.kill()
    server.wait()
    wait_until(lambda: all(state(pid) in (None, "Z") for pid in processes), "every process to go")


def test_only_the_latest_roots_keep_their_processes_and_all_keep_their_tmp(machine):
    server = sandboxed(machine)
    passes(server, "echo first > /tmp/item")
    token = server.token
    for number in range(12):
        (machine.folder / str(number)).mkdir()
        server.rotate(machine.folder / str(number))
        passes(server, "true")
    wait_until(lambda: len(children(server.pid)) <= 9, "the idle launchers to go")
    server.token = token
    assert passes(server, "cat /tmp/item") == "first\n"


def test_two_stars_cover_any_depth_and_follow_no_link(each_user):
    machine = each_user
    hidden = ["top.pvt", "a/b/c/deep.pvt", ".hidden/x.pvt", "node_modules/y.pvt", "x/certs/one/key"]
    for name in hidden:
        put(machine.root / name)
    put(machine.root / "a/open", "open")
    put(machine.folder / "opened/beyond.pvt", "beyond")
    (machine.root / "link").symlink_to("../opened")
    (machine.root / "loop").symlink_to(".")
    rules = denying("fs_read", "**/*.pvt", "**/certs/**"), rule("fs_read", "allow", machine.folder / "opened")
    server = sandboxed(machine, *rules)
    assert prints(server, "cat top.pvt a/b/c/deep.pvt a/open link/beyond.pvt; ls x/certs") == "openbeyond"
    put(machine.folder / "incoming/new/late.pvt").parent.rename(machine.root / "a/b/new")
    fails(server, f"grep -r {CANARY} .", "mv a/b a/moved")


def test_an_exception_holds_for_its_own_rule_alone(each_user):
    machine = each_user
    for name in "a.pvt", "vault/key", "vault/docs/inner.lck", "other.example.pvt":
        put(machine.root / name)
    for name in "a.example.pvt", "vault/docs/readme", "vault/note", "build/out/old":
        put(machine.root / name, "open")
    server = sandboxed(
        machine,
        denying("fs_read", "**/*.pvt", "vault", exceptions=["*.example.pvt", "vault/docs", "vault/note"]),
        denying("fs_read", "**/*.lck", "other.*"),
        denying("fs_write", "build", exceptions=["build/out"]))
    assert prints(server, "cat a.example.pvt vault/docs/* vault/note; ls vault") == "openopenopendocs\nnote\n"
    passes(server, "echo > vault/docs/new; echo > build/out/new; ln -s a.pvt trick.example.pvt")
    fails(server, f"grep -R {CANARY} .", "touch vault/new", "touch build/new", "mv build/out build/gone")
    assert (machine.root / "vault/docs/new").exists() and (machine.root / "build/out/new").exists()


def test_the_file_tools_follow_two_stars_and_exceptions(machine):
    put(machine.root / "a/b/secret.txt")
    put(machine.root / "a/public/secret.txt", "open")
    project_file(machine.root, rules=[denying("fs_read", "**/secret.txt", exceptions=["**/public"])])
    server = locked(machine)
    server.read("a/b/secret.txt").assert_error("path_refused", "deny rule")
    write(server, "new/secret.txt", "").assert_error("path_refused", "deny rule")
    assert server.read("a/public/secret.txt")["content"]["data"] == "open"
    assert "except" in machine.sonbal("rules").stdout


@pytest.mark.parametrize("given", [{**rule("fs_read", "allow", "a"), "except": ["b"]},
                                   denying("sandbox_network", "example.org", exceptions=["b"]),
                                   denying("fs_read", "a", exceptions=["{b,c}"])])
def test_an_exception_that_cannot_apply_is_an_error(machine, given):
    sandboxed(machine, given).run("true").assert_error("sandbox_unavailable", "sandbox.json:")


def test_past_the_limit_on_mounts_the_refusal_names_the_folder(machine):
    for number in range(1100):
        put(machine.root / f"vendor/fixtures/{number % 3}/{number}.pvt")
    put(machine.root / "other.pvt")
    server = sandboxed(machine, denying("fs_read", "**/*.pvt"))
    server.run("true").assert_error("sandbox_unavailable", f"{machine.root}/vendor/fixtures/;", "except")
    machine.configure("sandbox", enabled=True, rules=[denying("fs_read", "**/*.pvt", exceptions=["vendor"])])
    assert prints(server, "cat other.pvt; echo ran") == "ran\n"


FLOODS = {
    "in the root": "for n in $(seq 1100); do echo made > made-$n.pvt; done",
    "in folders": "seq -f made-%g 1100 | xargs mkdir; for each in made-*; do : > $each/a.pvt; done",
    "of links": "python3 -c 'import os; [os.symlink(\"nowhere\", f\"made-{n}.pvt\") for n in range(1100)]'",
    "too deep": "mkdir -p $(seq -s/ 70); for n in $(seq 20); do cp -r 1 made-$n; done; mv 1 made-0",
}


@pytest.mark.parametrize("flood", FLOODS)
def test_a_command_cannot_lock_the_next_one_out_with_many_matching_files(unprivileged, flood):
    machine = unprivileged
    put(machine.root / "tls/real.pvt")
    server = sandboxed(machine, denying("fs_read", "**/*.pvt"))
    machine.give_to_user = lambda: None  # Changing the owner would make every file look new.
    passes(server, FLOODS[flood])
    put(machine.root / "typed-later.pvt")
    for start in lambda: server, machine.ready:
        result = start().sh("cat tls/real.pvt typed-later.pvt; echo ran")
        assert result.out == "ran\n" and "too many" in result.text, result.text
    passes(server, "rm -rf made-*")
    assert "notes" not in server.sh("true")


def test_a_flood_by_exec_locks_out_no_later_exec_and_a_new_rule_is_not_weakened(machine):
    put(machine.root / "real.pvt")
    put(machine.root / "old.lck")
    machine.configure("sandbox", enabled=True, rules=[denying("fs_read", "**/*.pvt")])
    assert machine.sonbal("exec", "sh", "-c", FLOODS["in the root"]).returncode == 0
    assert machine.sonbal("exec", "cat", "real.pvt", "made-1.pvt").stdout == "made\n"
    machine.configure("sandbox", enabled=True, rules=[denying("fs_read", "**/*.pvt", "*.lck")])
    done = machine.sonbal("exec", "cat", "old.lck")
    assert done.returncode == 126 and f"{machine.root}/;" in done.stderr and CANARY not in done.stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_another_users_closed_folder_is_hidden_and_stops_nothing(unprivileged):
    machine = unprivileged
    opened = machine.folder / "opened"
    opened.mkdir()
    rules = [rule("fs_write", "allow", opened), denying("fs_read", "**/*.pvt", opened / "**/*.pvt")]
    machine.configure("sandbox", enabled=True, rules=rules)
    machine.give_to_user()
    machine.give_to_user = lambda: None
    for top in machine.root, opened:
        put(top / "database/key.pvt").parent.chmod(0o711)
    server = machine.ready()
    passes(server, f"touch {opened}/new")
    fails(server, "cat database/key.pvt", f"cat {opened}/database/key.pvt")
    (machine.root / "database").chmod(0o755)
    assert prints(server, "cat database/key.pvt; ls database") == "key.pvt\n"


@pytest.mark.parametrize("folder", [".", ".git"])
def test_closing_the_workspace_does_not_disable_it(unprivileged, folder):
    git(unprivileged, "init")
    server = sandboxed(unprivileged)
    passes(server, f"chmod 000 {folder}")
    assert "notes" not in server.sh("chmod 755 . .git") and passes(server, "git status -s") == ""


def test_the_link_by_which_the_root_was_named_leads_there_inside_and_nowhere_else(outside_tmp):
    machine = outside_tmp
    link = machine.folder / "link"
    link.symlink_to(machine.root)
    put(machine.root / "file", "text")
    machine.configure("sandbox", enabled=True)
    server = machine.serve()
    server.rotate(link)
    assert passes(server, f"cat {link}/file") == "text"
    link.unlink()
    link.symlink_to(put(machine.folder / "second/file").parent)
    fails(server, f"cat {link}/file", f"cat {machine.folder}/second/file")


def test_bubblewrap_runs_once_and_is_given_no_path_that_a_command_can_change(each_user):
    machine = each_user
    record = put(machine.folder / "record", "")
    wrapper = put(machine.folder / "wrapper", f'#!/bin/sh\necho "$@" >> {record}\nexec bwrap "$@"\n')
    wrapper.chmod(0o755)
    put(machine.root / ".own")
    server = sandboxed(machine, denying("fs_read", "**/.own"), bubblewrap=str(wrapper))
    passes(server, "true")
    before = record.read_text()
    put(machine.root / "new/.own")
    assert prints(server, "cat .own new/.own") == "" and record.read_text() == before
    paths = {word for word in before.split() if word.startswith("/")}
    assert paths == {"/", "/dev/pts", "/dev/pts/sonbal-keeper", "/proc/self/fd/4"}


def test_an_older_bubblewrap_builds_a_sandbox_that_links_cannot_move(each_user):
    older = subprocess.run([SOURCE / "scripts/conda-program", "bubblewrap=0.11.0", "bwrap"],
                           capture_output=True, text=True, check=True)
    if not older.stdout:
        pytest.skip("needs micromamba, to get an older bubblewrap")
    machine = each_user
    shutil.copytree(Path(older.stdout.strip()).parents[1], machine.folder / "older", symlinks=True)
    program = machine.folder / "older/bin/bwrap"
    assert subprocess.check_output([program, "--version"], text=True).split()[1] < "0.12"
    put(machine.home / ".local/tools/tool", "tool")
    put(machine.root / "a/.own")
    outside = machine.folder / "outside"
    outside.mkdir()
    server = sandboxed(machine, denying("fs_read", "**/.own"), bubblewrap=str(program))
    passes(server, f"ln -s /oldroot{outside} ~/.local")
    rules = [rule("fs_read", "allow", "~/.local/tools"), denying("fs_read", "**/.own")]
    machine.configure("sandbox", enabled=True, rules=rules, bubblewrap=str(program))
    assert prints(server, "cat a/.own ~/.local/tools/tool") == "tool" and not list(outside.iterdir())


def test_a_frozen_file_that_was_opened_before_its_folder_is_watched(machine):
    frozen = put(machine.folder / "opened/frozen")
    server = sandboxed(machine, rule("fs_write", "allow", frozen, frozen.parent), denying("fs_write", frozen))
    job = server.start("sh", "-c", f"{gate('go')}; echo changed > {frozen}")
    put(machine.folder / "draft").rename(frozen)
    ending = server.finish(job)
    assert ending["status"] == "cancelled" and str(frozen) in ending.text


@pytest.mark.parametrize("limit", [("watches", 3), ("instances", 0)])
def test_a_replaced_secret_is_covered_again_also_without_inotify(machine, limit):
    secret = put(machine.root / "deep/.own")
    machine.configure("sandbox", enabled=True, rules=[denying("fs_read", "**/.own")])
    server = machine.ready(launcher=with_inotify_limit(*limit))
    assert_covered_again(server, secret, waiting_for_cover(server, secret))


def test_a_job_is_still_watched_after_the_rules_and_its_folders_have_changed(machine):
    secret = put(machine.root / "deep/.own")
    server = sandboxed(machine, denying("fs_read", "deep/.own"))
    job = waiting_for_cover(server, secret)
    machine.configure("sandbox", enabled=True)
    assert passes(server, "cat deep/.own") == CANARY and server.poll(job)["status"] == "running"
    assert_covered_again(server, secret, job)
