"""A root that is a subfolder or a submodule of a repository can read its history."""

import pytest

from support.project import init, output_of, populate, serving
from support.sandbox import CANARY, git, put, rule


def commit(machine, folder, files, message):
    populate(folder, files)
    git(machine, "add", "-A", cwd=folder)
    git(machine, "commit", "-qm", message, cwd=folder)


def monorepo(machine, *options):
    git(machine, "init", "-q", *options)
    files = {".gitignore": "*.log\n", "apps/web/main.c": "1\n", "apps/webby": "", "lib/" + "long" * 40: "", "z": ""}
    commit(machine, machine.root, files, "First")
    git(machine, "remote", "add", "origin", f"https://me:{CANARY}@example.net/mono.git")
    git(machine, "config", "http.extraHeader", CANARY)
    populate(machine.root, {"lib/untracked": CANARY, ".git/hooks/pre-commit": CANARY})
    return machine.root


def subfolder(machine):
    return monorepo(machine) / "apps/web"


def newer_formats(machine):
    monorepo(machine, "--object-format=sha256")
    git(machine, "config", "index.version", "4")
    git(machine, "update-index", "--index-version", "4")
    return machine.root / "apps/web"


def subfolder_of_worktree(machine):
    monorepo(machine)
    git(machine, "worktree", "add", "-q", machine.home / "side")
    return machine.home / "side/apps/web"


def submodule(machine):
    library = machine.folder / "library"
    git(machine, "init", "-q", library)
    commit(machine, library, {".gitignore": "*.log\n", "main.c": "1\n"}, "First")
    monorepo(machine)
    git(machine, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "part")
    git(machine, "remote", "set-url", "origin", f"https://{CANARY}@example.net/mono.git", cwd=machine.root / "part")
    return machine.root / "part"


@pytest.mark.parametrize("layout", [subfolder, newer_formats, subfolder_of_worktree, submodule])
def test_history_is_read_after_the_user_agrees_and_nothing_else_is_shown(machine, layout):
    root = layout(machine)
    assert "reveals every file ever committed" in init(machine, "--cwd", root, "--shell").stdout
    server = serving(machine, "--cwd", root)
    result = server.sh("git log")
    assert result["exit_code"] == 128 and "run `sonbal init` in the project" in result.text
    init(machine, "--cwd", root, "--yes")
    assert "reveals" not in init(machine, "--cwd", root).stdout
    populate(root, {"main.c": "22\n", "build.log": ""})
    assert output_of(server, "git log --format=%s; git status -s; git show HEAD:./main.c") == "First\n M main.c\n1\n"
    commit(machine, root, {}, "Second")
    git(machine, "gc", "-q", cwd=root)
    assert output_of(server, "git log --format=%s; git status -s; git diff HEAD") == "Second\nFirst\n"
    found = output_of(server, f"git remote -v; grep -rhs '' {machine.folder} || true")
    assert "https://example.net/mono.git" in found and CANARY not in found
    for line in "git commit --allow-empty -m Third", "git tag v1", "git config a.b c":
        result = server.sh(line)
        assert result["exit_code"] != 0 and "git can only read it" in result.text


@pytest.mark.parametrize("layout", [subfolder, submodule])
def test_a_fixture_that_the_outer_repository_has_stays_visible(machine, layout):
    root = layout(machine)
    commit(machine, root, {"test.key": "fixture\n", ".env": "A=1\n"}, "Fixtures")
    init(machine, "--cwd", root, "--yes", "--shell")
    populate(root, {".env": CANARY})
    server = serving(machine, "--cwd", root)
    assert "fixture" in server.call("read_file", path="test.key").text
    assert output_of(server, "cat test.key .env; git status -s -uno") == "fixture\nA=1\n"


def test_a_git_file_cannot_name_another_repository_to_open(machine):
    other = machine.home / "other"
    git(machine, "init", "-q", other)
    commit(machine, other, {"file": CANARY}, "First")
    git(machine, "config", "core.worktree", other, cwd=other)
    put(machine.root / ".git", f"gitdir: {other}/.git\n")
    assert "reveals" not in init(machine, "--yes", "--shell").stdout
    result = serving(machine).sh("echo ran; git show HEAD:file")
    assert result.out == "ran\n"


def test_a_repository_that_the_user_denied_is_not_offered(machine):
    root = subfolder(machine)
    machine.configure("sandbox", enabled=False, rules=[rule("fs_read", "deny", machine.root / ".git")])
    assert "reveals" not in init(machine, "--cwd", root, "--yes").stdout
