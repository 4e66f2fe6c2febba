"""Hiding a file loses nothing of the user's, and stops neither their tools nor their jobs."""

import shutil
import tempfile
from contextlib import closing

import pytest
from support.machine import FULL, Machine
from support.processes import gate, wait_for_file, wait_until
from support.sandbox import CANARY, committed, fails, git, passes, put, rule, sandboxed

RULES = {"by name": [], "by a rule": [rule("fs_read", "deny", "**/.env")]}


@pytest.mark.parametrize("how", RULES)
def test_git_inside_passes_over_a_hidden_file(each_user, how):
    machine = each_user
    committed(machine, {"file": "one"})
    put(machine.root / ".git/info/exclude", "ignored")
    secrets = [put(machine.root / ".env"), put(machine.root / "a [b] */.env")]
    server = sandboxed(machine, *RULES[how])
    passes(server, "echo two > file; touch new ignored; git stash -qu; git stash pop -q; git add -A; git commit -qm all; git clean -fdq")
    assert git(machine, "ls-files") == "file\nnew\n" and "?? .env" in git(machine, "status", "-s")
    git(machine, "reset", "--hard")
    assert [secret.read_text() for secret in secrets] == [CANARY] * 2
    assert (machine.root / ".git/info/exclude").read_text() == "ignored"
    put(machine.root / ".git/info/exclude", "other")
    assert passes(server, "touch other; git status -s") == "?? ignored\n"
    refused = server.sh("echo ignored >> .git/info/exclude")
    assert refused["exit_code"] != 0 and "Put the line in .gitignore" in refused.text


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_git_inside_never_stores_a_hidden_file(machine, hashes):
    put(machine.root / ".env")
    put(machine.root / ".npmrc", f"fund=false\n_authToken={CANARY}\n")
    put(machine.root / "web/.npmrc", f"_authToken={CANARY}\n")
    put(machine.root / "file", "")
    server = sandboxed(machine)
    assert passes(server, f"git init -q --template= --object-format={hashes}; git add -A; git ls-files") == "file\n"
    fails(server, "git add -f .npmrc", "git add -f web/.npmrc")
    fails(server, "git add -f .env", "git update-index --add .env", "echo '!.env' > .gitignore; git add -A")
    assert git(machine, "ls-files") == "file\n"
    assert "hidden" in server.sh("git add -f .env").text
    passes(server, "cp -r . /tmp/copy; git -C /tmp/copy add -f .env")


@pytest.mark.parametrize("index_version", ["2", "4"])
def test_git_add_passes_over_a_hidden_file_that_the_index_names(each_user, index_version):
    machine = each_user
    committed(machine, {"file": "one", "config/[a] b.yml": "committed"})
    secrets = [put(machine.root / name) for name in (".env", "config/[a] b.yml")]
    put(machine.root / ".npmrc", f"fund=false\n_authToken={CANARY}\n")
    git(machine, "add", ".env", ".npmrc")
    git(machine, "update-index", "--index-version", index_version)
    server = sandboxed(machine, rule("fs_read", "deny", "config/*.yml"))
    fails(server, "cat .env", "cat config/*", "git commit -qam all")
    passes(server, "echo two > file; touch new; git add -A; git commit -qm all; echo three > file; git add .; git commit -qm more")
    assert git(machine, "diff", "--name-only", "HEAD~2", "HEAD") == "file\nnew\n"
    assert git(machine, "status", "-s") == ' M "config/[a] b.yml"\n?? .env\n?? .npmrc\n'
    git(machine, "fsck", "--strict")
    assert [secret.read_text() for secret in secrets] == [CANARY] * 2
    put(machine.root / ".git/MERGE_HEAD", git(machine, "rev-parse", "HEAD"))
    fails(server, "git add -A")


def test_git_stores_nothing_of_tracked_settings_that_have_a_login(machine):
    name = "my app/.npmrc"
    committed(machine, {"file": "one", name: "fund=false\n_authToken=${NPM_TOKEN}\n"})
    put(machine.root / name, f"fund=false\n_authToken={CANARY}\naudit=false\n")
    server = sandboxed(machine)
    assert passes(server, f"cat '{name}'") == "fund=false\naudit=false\n"
    passes(server, "echo two > file; git commit -qam two; echo three > file; git add -A; git commit -qm three")
    assert git(machine, "diff", "--name-only", "HEAD~2", "HEAD") == "file\n"
    assert CANARY in git(machine, "diff")
    assert "+audit=false" in passes(server, "cp -r . /tmp/copy; git -C /tmp/copy diff")


READERS = {
    "make": "printf -- '-include .env\\nall:\\n\\t@echo went on\\n' | make -f -",
    "grep": "echo went on > note; grep -rh 'went on' .",
    "a shell": "if [ -f .env ]; then . ./.env; fi; echo went on",
    "cp and tar": "cp -r . /tmp/copy; tar cf /tmp/all.tar .; echo went on",
    "Python's dotenv": "/usr/bin/python3 -c 'import dotenv; dotenv.load_dotenv(\".env\"); print(\"went on\")'",
    "Ruby's dotenv": "ruby -e 'require \"dotenv/load\"; puts \"went on\"'",
}


def test_reading_a_hidden_file_fails_and_programs_that_look_for_one_go_on(machine):
    put(machine.root / ".env", f"KEY={CANARY}\n")
    server = sandboxed(machine)
    result = server.sh("cp .env backup")
    assert result["exit_code"] == 1 and not (machine.root / "backup").exists() and "secrets.show" in result.text
    for name, script in READERS.items():
        assert passes(server, script) == "went on\n", name


def save_by_rename(secret):
    put(secret.with_name("draft")).rename(secret)


def save_after_moving_away(secret):
    secret.rename(secret.with_name(".env~"))
    put(secret)
    secret.with_name(".env~").unlink()


def save_with_its_folder(secret):
    shutil.rmtree(secret.parent)
    put(secret)


@pytest.mark.soak
@pytest.mark.parametrize("how", RULES)
def test_a_replaced_secret_is_covered_again_and_the_job_goes_on(machine, how):
    secret = put(machine.root / "api/.env")
    server = sandboxed(machine, *RULES[how])
    script = """import os
while open("ask").read() != "stop":
    with open("answer", "w") as answer:
        answer.write("covered" if os.path.islink("api/.env") else "bare")"""
    passes(server, "mkfifo ask answer")
    job = server.start("python3", "-c", script)

    def look():
        (machine.root / "ask").write_text("look")
        return (machine.root / "answer").read_text()

    for turn in range(1000 if FULL else 12):
        [save_by_rename, save_after_moving_away, save_with_its_folder][turn % 3](secret)
        wait_until(lambda: look() == "covered", "the job's cover to be back")
        fails(server, "cat api/.env", "mv api moved")
    (machine.root / "ask").write_text("stop")
    assert server.finish(job)["exit_code"] == 0


def test_a_job_is_stopped_while_its_cover_is_put_back(machine):
    secret = put(machine.root / ".env")
    server = sandboxed(machine)
    script = """import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCONT])
open("ready", "w").write("\\n")
print(bool(signal.sigtimedwait([signal.SIGCONT], 10)), os.path.islink(".env"))"""
    job = server.start("python3", "-c", script)
    wait_for_file(machine.root / "ready")
    save_by_rename(secret)
    assert server.finish(job).out == "True True\n"


def test_a_job_cannot_move_the_folder_of_a_secret_that_came_after_it(machine):
    (machine.root / "api").mkdir()
    server = sandboxed(machine)
    job = server.start("sh", "-c", f"cd api; echo > ready; {gate('go')}; cat .env; mv ../api ../node_modules; echo ran")
    wait_for_file(machine.root / "api/ready")
    put(machine.root / "api/.env")
    passes(server, "touch api/go")
    assert server.finish(job).out == "ran\n" and (machine.root / "api/.env").exists()


@pytest.fixture
def at_home(monkeypatch):
    """A machine whose home is not under /tmp."""
    monkeypatch.setattr(tempfile, "tempdir", "/var/tmp")
    with closing(Machine()) as machine:
        yield machine


def test_a_write_beside_the_project_fails(at_home):
    machine = at_home
    machine.root = machine.home / "src/work/app"
    committed(machine, {"b.txt": "b"})
    server = sandboxed(machine)
    fails(server, "mv b.txt ../b.txt", "cp b.txt ../../b.txt", "git worktree add ../side", "mkdir ~/src/other")
    assert (machine.root / "b.txt").exists() and "side" not in git(machine, "worktree", "list")
    assert "notes" not in server.sh("mkdir -p ~/.cache/tool; touch ~/.history /tmp/file")


@pytest.mark.parametrize("folder", ["", "go/"])
def test_the_result_says_where_a_file_beside_the_project_went_when_that_is_the_private_home(at_home, folder):
    machine = at_home
    machine.root = machine.home / f"{folder}app"
    put(machine.root / "b.txt", "b")
    server = sandboxed(machine)
    result = server.sh("mv b.txt ../b.txt")
    [moved] = machine.state.glob(f"homes/*/{folder}b.txt")
    assert result["exit_code"] == 0 and f"{machine.home}/{folder}b.txt" in result.text and str(moved.parent) in result.text
    assert "notes" not in server.sh("cat ../b.txt")
