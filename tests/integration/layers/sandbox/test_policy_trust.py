"""A command never loosens the policy that binds it, and cannot lock later commands out."""

import json
import os
import shutil
import signal
import stat
import time

import pytest

from support.machine import NOBODY
from support.processes import wait_until
from support.project import init, report, serving, write_rules
from support.sandbox import CANARY, fails, git, passes, project_file, put, rule, sandboxed

LOOSE = '{"enabled": false}'
ANY_COMMAND = '{"commands": {"allowed": ["*"]}}'
HIDE = [rule("fs_read", "deny", ".own")]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def hiding_project(machine, allowed=("sh", "cat")):
    put(machine.root / ".own")
    project_file(machine.root, rules=HIDE)
    write_rules(machine, allowed)


def plant(machine, **files):
    """Does what a job could that was running at the moment when the user removed the folder."""
    shutil.rmtree(machine.root / ".sonbal")
    for name, text in files.items():
        put(machine.root / f".sonbal/{name}.json", text)


def assert_hidden(server):
    result = server.sh("cat .own; echo ran")
    assert result["sandboxed"] and "ran" in result.out and CANARY not in result.text, result.text
    return result


def test_after_git_clean_a_command_cannot_make_the_folder_anew(each_user):
    hiding_project(each_user)
    git(each_user, "init", "-q")
    server = serving(each_user)
    assert_hidden(server)
    git(each_user, "clean", "-fdxq", "-e", ".own")
    fails(server, f"mkdir -p .sonbal && echo '{LOOSE}' >.sonbal/sandbox.json",
          f"echo '{ANY_COMMAND}' >.sonbal/rules.json", "rmdir .sonbal")
    assert "sonbal init" in assert_hidden(server).text


@pytest.mark.parametrize("files", [{"sandbox": LOOSE}, {}], ids=["loose", "left-out"])
def test_planted_files_loosen_nothing_in_this_server_or_the_next(machine, files):
    hiding_project(machine)
    server = serving(machine)
    assert_hidden(server)
    plant(machine, rules=ANY_COMMAND, **files)
    for each in server, serving(machine):
        assert "sonbal init" in assert_hidden(each).text
        assert each.run("id")["status"] == "command_refused"


def test_the_note_after_a_removal_names_a_cure_that_works(machine):
    hiding_project(machine)
    server = serving(machine)
    assert_hidden(server)
    shutil.rmtree(machine.root / ".sonbal")
    text = assert_hidden(server).text
    assert "sonbal init" in text and "restart" not in text


def test_rules_and_status_say_when_the_rules_file_is_not_the_one_in_force(machine):
    hiding_project(machine)
    assert machine.sonbal("rules").stderr == ""
    plant(machine, rules=ANY_COMMAND, sandbox=(machine.root / ".sonbal/sandbox.json").read_text())
    for command in "rules", "status":
        assert "rules.json: its earlier settings stay in force" in machine.sonbal(command).stderr


def test_a_record_that_cannot_be_renewed_is_reported_and_tried_again(unprivileged):
    machine = unprivileged
    hiding_project(machine)
    assert_hidden(serving(machine))
    (machine.state / "policies").chmod(0o500)
    project_file(machine.root, rules=[*HIDE, rule("fs_read", "deny", "other")])
    server = serving(machine)
    for _ in range(2):
        assert_hidden(server)
    assert server.log.count("cannot record") == 1 and "Permission denied" in server.log
    (machine.state / "policies").chmod(0o700)
    assert_hidden(server)
    plant(machine, rules=ANY_COMMAND, sandbox=LOOSE)
    put(machine.root / "other")
    assert serving(machine).sh("cat other; echo ran").out == "ran\n"


def test_a_job_that_races_the_removal_loosens_nothing(machine):
    hiding_project(machine)
    server = serving(machine)
    script = f"echo on; while :; do mkdir .sonbal && echo '{LOOSE}' >.sonbal/sandbox.json; done 2>&-"
    job = server.start("sh", "-c", script)
    assert server.poll(job, wait_ms=20000).out == "on\n"
    (machine.root / ".sonbal").rename(machine.folder / "removed")
    server.poll(job, wait_ms=2000, wait_for="exit")
    assert_hidden(server)


def test_after_a_switch_to_a_branch_without_the_file_commands_stay_inside(machine):
    git(machine, "init", "-qb", "bare")
    git(machine, "commit", "-qm", "nothing", "--allow-empty")
    git(machine, "switch", "-qc", "guarded")
    project_file(machine.root)
    git(machine, "add", ".sonbal")
    git(machine, "commit", "-qm", "guard")
    server = machine.ready()
    assert server.sh("true")["sandboxed"]
    git(machine, "switch", "-q", "bare")
    fails(server, f"mkdir -p .sonbal && echo '{LOOSE}' >.sonbal/sandbox.json")
    assert server.sh("true")["sandboxed"] and machine.ready().sh("true")["sandboxed"]
    git(machine, "switch", "-q", "guarded")
    result = server.sh("true")
    assert result["sandboxed"] and "notes" not in result


def test_a_file_in_a_new_folder_still_tightens(machine):
    hiding_project(machine)
    put(machine.root / "other")
    server = machine.ready()
    assert_hidden(server)
    plant(machine, sandbox=json.dumps({"enabled": True, "rules": [rule("fs_read", "deny", "other")]}))
    assert CANARY not in passes(server, "cat .own other || true")


def test_init_puts_the_trusted_files_back_and_the_users_edits_count_again(machine):
    hiding_project(machine)
    server = serving(machine)
    plant(machine, sandbox=LOOSE, rules=ANY_COMMAND)
    assert "sandbox.json.found" in init(machine, "--no-install").stderr
    assert (machine.root / ".sonbal/sandbox.json.found").read_text() == LOOSE
    assert_hidden(server)
    assert "notes" not in server.sh("true")
    project_file(machine.root)
    assert passes(server, "cat .own") == CANARY


def test_a_fresh_clone_at_the_same_path_starts_afresh(machine):
    hiding_project(machine)
    assert_hidden(machine.ready())
    shutil.rmtree(machine.root)
    put(machine.root / ".own")
    project_file(machine.root)
    assert passes(machine.ready(), "cat .own") == CANARY


def test_a_damaged_record_refuses_commands_and_names_itself(machine):
    hiding_project(machine)
    assert_hidden(machine.ready())
    (record,) = (machine.state / "policies").iterdir()
    record.write_text("{")
    result = machine.ready().sh("cat .own")
    assert result["status"] == "sandbox_unavailable" and str(record) in result.text


@pytest.mark.parametrize("stopped", [False, True])
def test_release_stops_a_server_whose_state_folder_was_deleted(machine, stopped):
    hiding_project(machine)
    server = serving(machine)
    assert_hidden(server)
    # A running server could write its event log into the folder while that is being emptied.
    os.kill(server.pid, signal.SIGSTOP)
    assert os.WIFSTOPPED(os.waitpid(server.pid, os.WUNTRACED)[1])
    shutil.rmtree(machine.state)
    if not stopped:
        os.kill(server.pid, signal.SIGCONT)
    assert [each["pid"] for each in report(machine, "status")["servers"]] == [server.pid]
    done = machine.sonbal("release", "--yes")
    assert done.returncode == 0 and "Stopped 1 server" in done.stdout, done.stderr
    assert server.wait() == 0 and not (machine.root / ".sonbal").exists()


@needs_root
@pytest.mark.parametrize("kind", ["valid", "broken", "closed", "link"])
def test_a_strangers_file_above_the_root_is_ignored_with_a_warning(unprivileged, kind):
    machine = unprivileged
    machine.give_to_user()
    machine.give_to_user = lambda: None
    path = project_file(machine.folder)
    if kind == "broken":
        path.write_text("{")
    elif kind == "closed":
        path.parent.chmod(0o700)
    elif kind == "link":
        path.parent.rename(machine.folder / "elsewhere")
        path.parent.symlink_to("elsewhere")
    for each in path, path.parent:
        os.lchown(each, 4242, 4242)
    server = machine.ready()
    result = server.sh("echo ran")
    assert result.out == "ran\n" and "sandboxed" not in result
    assert f"{path} is ignored, because it belongs to user 4242" in server.log
    assert "refused" not in server.log


@needs_root
@pytest.mark.parametrize("owner", [0, NOBODY, 4242], ids=["root", "user", "project-owner"])
def test_a_file_above_the_root_binds_if_its_owner_counts(unprivileged, owner):
    machine = unprivileged
    machine.give_to_user()
    machine.give_to_user = lambda: None
    os.chown(project_file(machine.folder), owner, owner)
    os.chown(machine.root, 4242, 4242)
    assert machine.ready().sh("true")["sandboxed"]


@pytest.mark.parametrize("folder", ["$HOME", "$HOME/go", "/tmp"])
def test_closing_a_private_folder_does_not_disable_the_workspace(each_user, folder):
    each_user.root = each_user.home / "go/app"
    each_user.root.mkdir(parents=True)
    server = sandboxed(each_user)
    passes(server, f"chmod 000 {folder}")
    for each in server, each_user.ready():
        assert passes(each, "touch ~/a /tmp/b c; pwd") == f"{each_user.root}\n"


@needs_root
def test_roots_command_cannot_leave_a_set_id_program(machine):
    server = sandboxed(machine)
    passes(server, "cp /bin/true a; chmod 755 a; tar cf t.tar --mode=6755 a; mkdir x")
    python = "python3 -c 'import os, ctypes; {}'"
    fails(server, "chmod u+s a", "chmod g+s a", "install -m 4755 a b", "tar xpf t.tar -C x",
          python.format('os.open("c", os.O_CREAT, 0o4755)'),
          python.format('os.mknod("d", 0o104755)'),
          python.format('exit(ctypes.CDLL(None).syscall(452, -100, b"a", 0o4755, 0))'))
    how = "(ctypes.c_uint64 * 3)(os.O_CREAT | os.O_RDWR, 0o6755, 0)"
    passes(server, python.format(f'os.ftruncate(ctypes.CDLL(None).syscall(437, -100, b"e", {how}, 24), 9)'))
    assert [p for p in machine.root.rglob("*") if p.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)] == []


def switches(pid):
    lines = (line for task in os.listdir(f"/proc/{pid}/task") for line in open(f"/proc/{pid}/task/{task}/status"))
    return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt"))


@pytest.mark.parametrize("job", [False, True])
def test_an_idle_sandboxed_server_sleeps(machine, job):
    server = sandboxed(machine)
    server.start("sleep", "100" if job else "0")

    def sleeps_for_a_while():
        before = switches(server.pid)
        time.sleep(0.7)
        return switches(server.pid) == before

    wait_until(sleeps_for_a_while, "the server sleeps")
