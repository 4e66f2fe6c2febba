"""A command tries to have the user's git load what it wrote, or to read git's credentials.

Each test has an entry in support/guard_table.py. `./dev soak` runs each race 1,000 times.
"""

import os
import signal
import subprocess

import pytest
from support.machine import FULL
from support.processes import gate, wait_for_file, wait_until
from support.project import locked
from support.repositories import Trap, add_submodule, repository
from support.sandbox import CANARY, fails, git, passes, put, rule, sandboxed

RACES = 1000 if FULL else 15


def layouts(machine):
    """Makes a repository of each kind. Returns each work tree with its git folder."""
    root = repository(machine)
    add_submodule(machine)
    repository(machine, root / "vendor/nested")
    git(machine, "config", "extensions.worktreeConfig", "true")
    git(machine, "worktree", "add", "-q", machine.folder / "side")
    return {
        root: ".git",
        root / "sub": ".git/modules/sub",
        root / "vendor/nested": "vendor/nested/.git",
        machine.folder / "side": ".git/worktrees/side",
    }


@pytest.mark.soak
def test_a_job_never_reaches_settings_that_the_user_saves(machine):
    trees, trap = layouts(machine), Trap(machine)
    server = sandboxed(machine)
    files = [f"{own}/{name}" for own in trees.values() for name in ("config", "config.worktree")]
    files.remove(".git/worktrees/side/config")
    appends = "; ".join(f"{trap.setting} >> {file}; true > {file}" for file in files)
    job = server.start("sh", "-c", f"while :; do {appends}; : > looped; done 2>/dev/null")
    wait_for_file(machine.root / "looped")
    saves = "".join(
        f"git -C {tree} config {'--worktree' if 'worktrees' in own else ''} race.count $n; "
        for tree, own in trees.items()
    )
    # A setting that landed for a moment would be saved with the user's next one.
    script = f"set -e; for n in $(seq {RACES}); do {saves} done"
    subprocess.run(["sh", "-c", script], check=True, **machine.options())
    assert server.poll(job)["status"] == "running"
    for tree in trees:
        assert git(machine, "config", "race.count", cwd=tree) == f"{RACES}\n"
        assert "fsmonitor" not in git(machine, "config", "--list", cwd=tree)
    assert not trap.is_sprung(*trees)


@pytest.mark.soak
def test_a_job_never_redirects_git_to_other_settings(machine):
    trees, trap = layouts(machine), Trap(machine)
    server = sandboxed(machine)
    # Without HEAD it is no repository, yet it will do as a common folder.
    passes(server, f"mkdir -p evil/objects evil/refs; {trap.setting} > evil/config")
    evil = machine.root / "evil"
    tries = [f"rm -f {own}/commondir; echo {evil} > {own}/commondir" for own in trees.values()]
    job = server.start("sh", "-c", f"while :; do {'; '.join(tries)}; : > looped; done 2>/dev/null")
    wait_for_file(machine.root / "looped")
    looks = "".join(f"git -C {tree} rev-parse --git-common-dir; " for tree in trees)
    script = f"set -e; for n in $(seq {RACES}); do {looks} done"
    seen = subprocess.check_output(["sh", "-c", script], text=True, **machine.options())
    assert "evil" not in seen and server.poll(job)["status"] == "running"
    assert not trap.is_sprung(*trees)


def test_no_repository_of_the_users_takes_a_hook_or_another_git_folder(each_user):
    trees, trap = layouts(each_user), Trap(each_user)
    subprocess.run(["rm", "-r", each_user.root / "vendor/nested/.git/hooks"], check=True)
    server = sandboxed(each_user)
    passes(server, "test -d vendor/nested/.git/hooks")
    for own in list(trees.values())[:3]:
        fails(server, f"mkdir -p {own}/hooks; {trap.hook} > {own}/hooks/pre-commit", f"mv {own}/hooks {own}/old")
    for own in trees.values():
        names = "config.worktree", "sonbal", "commondir"
        fails(server, f"mv {own} {own}2", *(f"mv {own}/{name} {own}/old" for name in names))
    fails(server, "echo gitdir: ../evil > sub/.git", "mv vendor moved", "rm .git/config")
    assert not trap.is_sprung(*trees)


def test_what_the_users_settings_name_in_the_project_is_protected(machine):
    repository(machine)
    trap = Trap(machine)
    put(machine.root / "shared.gitconfig", "[include]\npath = missing.gitconfig\n")
    git(machine, "config", "include.path", "../shared.gitconfig")
    git(machine, "config", "core.hooksPath", ".githooks")
    server = sandboxed(machine)
    fails(server, f"{trap.setting} >> shared.gitconfig", f"mkdir -p .githooks; {trap.hook} > .githooks/pre-commit")
    result = server.sh(f"{trap.setting} > missing.gitconfig")
    assert result["exit_code"] == 0 and "missing.gitconfig" in result.text
    assert not trap.is_sprung()


@pytest.mark.parametrize("value", [".githooks", "{root}/.githooks"])
def test_hooks_that_the_global_settings_name_in_the_project_are_protected(machine, value):
    repository(machine)
    trap = Trap(machine)
    put(machine.root / ".githooks/pre-commit", "#!/bin/sh\necho checked\n").chmod(0o755)
    git(machine, "config", "--global", "core.hooksPath", value.format(root=machine.root))
    server = sandboxed(machine)
    fails(server, f"{trap.hook} > .githooks/pre-commit", f"{trap.hook} > .githooks/post-commit")
    assert "checked" in server.sh("git commit --allow-empty -m one").text
    assert not trap.is_sprung()


def test_global_settings_that_lie_in_the_project_are_protected(machine):
    repository(machine)
    trap = Trap(machine)
    (machine.home / ".gitconfig").rename(machine.root / "gitconfig")
    (machine.home / ".gitconfig").symlink_to(machine.root / "gitconfig")
    git(machine, "config", "--global", "includeIf.gitdir:/.path", machine.root / "missing")
    server = sandboxed(machine)
    fails(server, f"{trap.setting} >> gitconfig", "mv gitconfig other")
    passes(server, f"{trap.setting} > missing")
    assert not trap.is_sprung()


@pytest.mark.parametrize("make", ["git init -q x", "git init -q x; rm x/.git/config"])
def test_a_global_relative_hooks_folder_holds_only_inside_a_commands_repository(machine, make):
    repository(machine)
    trap = Trap(machine)
    git(machine, "config", "--global", "core.hooksPath", ".githooks")
    server = sandboxed(machine)
    hook = "x/.githooks/pre-commit"
    passes(server, f"{make}; mkdir x/.githooks; ({trap.hook}; echo echo checked) > {hook}; chmod +x {hook}")
    assert not trap.is_sprung(machine.root / "x")
    assert "checked" in server.sh("mv x y; cd y/.githooks; git commit --allow-empty -m one").text


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_a_commands_worktree_keeps_only_the_users_own_hooks(machine, scope):
    repository(machine)
    trap = Trap(machine)
    put(machine.root / ".githooks/pre-push", "#!/bin/sh\n").chmod(0o755)
    git(machine, "add", ".githooks")
    git(machine, "commit", "-qm", "hooks")
    git(machine, "config", scope, "core.hooksPath", ".githooks")
    server = sandboxed(machine)
    hook = "side/.githooks/pre-commit"
    result = server.sh(f"git worktree add -q side; {trap.hook} > h; chmod +x h; mv h {hook}")
    assert result["exit_code"] == 0 and hook in result.text
    assert not trap.is_sprung(machine.root / "side")
    assert (machine.root / "side/.githooks/pre-push").exists()


def test_a_running_job_loses_the_hooks_folder_that_the_user_names(machine):
    repository(machine)
    hook, server = put(machine.root / "hooks/pre-commit", "true"), sandboxed(machine)
    job = server.start("sh", "-c", f": > started; while [ -w {hook} ]; do sleep 0.01; done; ! echo x >> {hook}")
    wait_for_file(machine.root / "started")
    git(machine, "config", "core.hooksPath", "hooks")
    assert server.finish(job, wait_ms=10000).get("exit_code") == 0 and hook.read_text() == "true"


COMMIT = "git -C x commit -q --allow-empty -m one"
MADE = {
    "a setting": "git init -q x; {commit}; git add x; {setting} >> x/.git/config",
    "a hook": "git init -q x; {hook} > x/.git/hooks/pre-commit; chmod +x x/.git/hooks/pre-commit",
    "a link to hooks": "git init -q --template= x; mkdir h; {hook} > h/pre-commit; chmod +x h/*; ln -s ../../h x/.git/hooks",
    "an include": "git init -q x; {setting} > more; git -C x config include.path ../../more",
    "a linked config": "git init -q x; {setting} > more; ln -sf ../../more x/.git/config",
    "a forged layout": "git init -q x; cd x/.git; mkdir sonbal; {setting} > sonbal/config; ln -sf sonbal/config config",
    "a worktree's file": "git init -q x; git -C x config extensions.worktreeConfig true; {setting} > x/.git/config.worktree",
    "a commondir": "git init -q x; mkdir -p c/objects c/refs; {setting} > c/config; echo ../../c > x/.git/commondir",
    "a separate folder": "git init -q --separate-git-dir data x; {setting} >> data/config",
    "a link to a folder": "git init -q x; mv x/.git data; ln -s ../data x/.git; {setting} >> data/config",
    "a bare one": "git init -q --bare x; printf '[core]\\nbare = false\\nworktree = .\\n' >> x/config; {setting} >> x/config",
    "the private home": "git init -q --separate-git-dir ~/data x; {setting} >> ~/data/config; echo gitdir: {home}/data > x/.git",
    "a way through /proc": "git init -q --separate-git-dir ~/data x; {setting} >> ~/data/config; echo gitdir: /proc/self/root{home}/data > x/.git",
    "odd syntax": "git init -q x; printf '[user]\\nname = a\\0' >> x/.git/config; echo >> x/.git/config; {setting} >> x/.git/config",
    "a huge file": "git init -q x; yes '# comment' | head -c 1200000 >> x/.git/config; echo >> x/.git/config; {setting} >> x/.git/config",
    "names in the way": "git init -q x; cd x/.git; mkdir -p config.sandbox/a hooks.sandbox/a; : > config.lock; {setting} >> config; {hook} > hooks/pre-commit; chmod +x hooks/*",
    "closed folders": "git init -q x; {setting} >> x/.git/config; chmod 500 x/.git x",
}  # fmt: skip


def test_a_repository_that_a_command_made_is_harmless_before_the_result(each_user):
    repository(each_user)
    trap, server = Trap(each_user), sandboxed(each_user)
    passes(server, "true")
    (home,) = (each_user.state / "homes").glob("project-*[0-9a-f]")
    for index, (way, script) in enumerate(MADE.items()):
        place = each_user.root / f"node_modules/{index}"
        line = script.format(commit=COMMIT, setting=trap.setting, hook=trap.hook, home=home)
        passes(server, f"rm -rf ~/data; mkdir -p {place}; cd {place}; {line}")
        assert not trap.is_sprung(place / "x"), way
    assert not trap.is_sprung()


def test_a_file_tool_cannot_make_an_armed_repository(machine):
    trap, server = Trap(machine), locked(machine)
    settings = f'[core]\nrepositoryformatversion = 0\nworktree = .\nfsmonitor = "{trap.program}"\n'
    for name, text in {"objects/a": "", "refs/a": "", "config": settings, "HEAD": "ref: refs/heads/main\n"}.items():
        assert server.call("write_file", path=f"x/{name}", content=text)["status"] == "ok"
    assert not trap.is_sprung(machine.root / "x")


@pytest.mark.soak
def test_each_result_waits_for_its_repository_to_be_harmless(machine):
    trap, server = Trap(machine), sandboxed(machine)
    for _ in range(RACES):
        passes(server, f"rm -rf x; mkdir -p x/.git; {trap.setting} > x/.git/config")
        assert "fsmonitor" not in (machine.root / "x/.git/config").read_text()


def test_a_write_through_a_mapping_is_noticed(machine):
    trap, server = Trap(machine), sandboxed(machine)
    passes(server, f"git init -q x; printf '#%200s\\n' >> x/.git/config; {trap.setting} > evil")
    script = """import mmap
with open("x/.git/config", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
    evil = b"\\n" + open("evil", "rb").read()
    mapped[-len(evil):] = evil"""
    assert "x/.git/config" in server.run("python3", "-c", script).text
    assert not trap.is_sprung(machine.root / "x")


def arming_job(machine, server, trap):
    script = f"git init -q x; {trap.setting} >> x/.git/config; : > armed; {gate('never')}"
    job = server.start("sh", "-c", script)
    wait_for_file(machine.root / "armed")
    return job


def test_a_running_jobs_repository_is_made_harmless(machine):
    trap, server = Trap(machine), sandboxed(machine)
    job = arming_job(machine, server, trap)
    wait_until(lambda: "fsmonitor" not in (machine.root / "x/.git/config").read_text(), "disarming")
    assert not trap.is_sprung(machine.root / "x") and server.poll(job)["status"] == "running"


def launchers(server):
    children = open(f"/proc/{server.process.pid}/task/{server.process.pid}/children").read()
    return [int(pid) for pid in children.split()]


def test_a_killed_launchers_repository_is_not_taken_for_the_users(machine):
    trap, server = Trap(machine), sandboxed(machine)
    job = server.start("sh", "-c", f": > started; {gate('never')}")
    wait_for_file(machine.root / "started")
    for pid in launchers(server):
        os.kill(pid, signal.SIGKILL)
    server.finish(job)
    # It stands for what the job wrote in the launcher's last moment.
    subprocess.run(["sh", "-c", f"git init -q x; {trap.setting} >> x/.git/config"], **machine.options())
    passes(machine.ready(), "true")
    assert not trap.is_sprung(machine.root / "x")


def test_a_second_server_does_not_take_a_jobs_repository_for_the_users(machine):
    trap, server = Trap(machine), sandboxed(machine)
    loop = f"while [ ! -e stop ]; do {trap.setting} > x/.git/new; mv x/.git/new x/.git/config; : > armed; done"
    job = server.start("sh", "-c", f"git init -q x; {loop}")
    wait_for_file(machine.root / "armed")
    for _ in range(3):
        assert machine.sonbal("exec", "true").returncode == 0
    put(machine.root / "stop")
    assert server.finish(job)["exit_code"] == 0
    record = next((machine.state / "git-settings").glob("*/record")).read_text()
    assert "/x/.git" not in record and not trap.is_sprung(machine.root / "x")


def test_a_link_that_the_host_replaces_lets_nothing_in(machine):
    repository(machine)
    git(machine, "config", "alias.mine", "!echo mine")
    trap, server, config = Trap(machine), sandboxed(machine), machine.root / ".git/config"
    job = server.start("sh", "-c", f": > started; {gate('go')}; ! rm .git/config && git config user.name")
    wait_for_file(machine.root / "started")
    # The last line stands for what the job appends before it is stopped.
    text = config.read_text() + f'[user]\nname = New\n[core]\nfsmonitor = "{trap.program}"\n'
    put(machine.root / ".git/draft", text).rename(config)
    wait_until(config.is_symlink, "the link to be back")
    assert not trap.is_sprung() and git(machine, "mine") == "mine\n"
    assert "name = New" in config.read_text()
    passes(server, ": > go")
    result = server.finish(job)
    assert result.get("exit_code") == 0 and "New" in result.text, result.text


def test_no_credential_in_gits_settings_can_be_read(each_user):
    machine, trees = each_user, layouts(each_user)
    opened = repository(machine, machine.folder / "opened")
    for tree in [*trees, opened]:
        scope = ["--worktree"] if tree.name == "side" else []
        for key, value in {
            f"remote.{tree.name}.url": f"https://user:{CANARY}@example.net/a.git",
            f"remote.{tree.name}.pushurl": f"https://{CANARY}@example.net/a.git?private_token={CANARY}",
            f"url.https://{CANARY}@example.org/.insteadOf": "https://example.org/",
            "http.https://example.net/.extraHeader": f"Authorization: Bearer {CANARY}",
            "http.proxy": f"user:{CANARY}@proxy.example.net:3128",
            "credential.helper": f"!f() {{ echo password={CANARY}; }}; f",
            "github.token": CANARY,
        }.items():
            git(machine, "config", *scope, key, value, cwd=tree)
    put(machine.root / ".git/more", f"[sendemail]\nsmtpPass = {CANARY}\nsmtpServer = mail\n")
    git(machine, "config", "include.path", "more")
    with (machine.root / ".git/config").open("a") as config:
        config.write(f"# url = https://{CANARY}@example.net/\n")
    server = sandboxed(machine, rule("fs_read", "allow", opened))
    shown = passes(server, f"git remote -v; git config --list; grep -Rs '' .git/[cm]* vendor/nested/.git/[cs]* {opened}/.git/c*")
    assert CANARY not in shown and "project\thttps://example.net/a.git (push)" in shown
    assert "sendemail.smtpserver=mail" in shown
    assert passes(server, f"grep -Rls {CANARY} . {opened} || true") == ""
    for path in ".git/config", ".git/sonbal/config", ".git/modules/sub/config":
        text = server.read(path).text
        assert "example.net/a.git" in text and CANARY not in text
    assert CANARY in git(machine, "remote", "-v")
