"""git inside the sandbox does what it does outside, and the user's own git goes on working."""

import subprocess

import pytest
from support.processes import gate, wait_for_file
from support.project import init
from support.repositories import add_submodule, repository
from support.sandbox import CANARY, fails, git, listing, passes, put, rule, sandboxed

INSIDE = "only inside"


def start_job(machine, server, then="true"):
    job = server.start("sh", "-c", f": > started; {gate('go')}; {then}")
    wait_for_file(machine.root / "started")
    return job


def finish_job(machine, server, job):
    put(machine.root / "go")
    result = server.finish(job)
    assert result.get("exit_code") == 0, result.text
    return result


def test_settings_are_private_and_writable(each_user):
    machine = each_user
    repository(machine)
    library = add_submodule(machine)
    git(machine, "submodule", "deinit", "-q", "sub")
    subprocess.run(["rm", "-r", machine.root / ".git/modules"], check=True)
    git(machine, "clone", "-q", "--bare", ".", machine.folder / "remote.git")
    git(machine, "branch", "theirs", cwd=machine.folder / "remote.git")
    remote = machine.folder / "remote.git"
    server = sandboxed(machine, rule("fs_write", "allow", remote), rule("fs_read", "allow", library))
    before = git(machine, "config", "--local", "--list")
    result = server.sh(f"git remote add origin {remote}")
    assert INSIDE in result.text and "remote.origin.url" in result.text
    assert INSIDE not in server.sh("git fetch -q origin").text
    passes(server, "git switch -q theirs; git pull -q; git switch -qc mine; git push -qu origin mine")
    passes(server, "git -c protocol.file.allow=always submodule -q update --init; git branch -m ours")
    assert passes(machine.ready(), "git config branch.ours.merge; cat sub/file") == "refs/heads/mine\none\n"
    assert git(machine, "config", "--local", "--list") == before
    assert git(machine, "status", "--short") == git(machine, "status", "--short", cwd=machine.root / "sub") == ""
    passes(server, "git submodule -q deinit sub; rm -r .git/modules/sub")


def test_the_users_changes_come_in_and_leave_a_commands_own(machine):
    repository(machine)
    for key in "a.kept", "a.changed", "a.removed", "a.both":
        git(machine, "config", key, "old")
    with (machine.root / ".git/config").open("a", newline="") as config:
        config.write('[b "Sub \\"x\\""]\r\n\tflag\r\n\ttext = " a;b \\\\ \\n" c # comment\r\n')
    server = sandboxed(machine)
    expected = git(machine, "config", "--local", "--list").replace(".flag\n", ".flag=true\n")
    assert passes(server, "git config --local --list") == expected
    passes(server, "git config a.own inside; git config a.both inside; git config a.kept inside")
    job = start_job(machine, server, "until git config a.late; do sleep 0.01; done")
    for arguments in ["a.changed", "new"], ["--unset", "a.removed"], ["a.both", "new"], ["a.late", "new"]:
        git(machine, "config", *arguments)
    assert INSIDE not in finish_job(machine, server, job).text
    shown = sorted(passes(server, "git config --get-regexp '^a[.]'").splitlines())
    assert shown == ["a.both new", "a.changed new", "a.kept inside", "a.late new", "a.own inside"]


@pytest.mark.parametrize("hooks", [None, ".husky", ".husky/_"])
def test_husky_installs_inside_and_changes_no_hook_outside(machine, hooks):
    repository(machine)
    put(machine.root / ".husky/_/h", "users")
    if hooks:
        git(machine, "config", "core.hooksPath", hooks)
    server = sandboxed(machine)
    hook = ".husky/_/pre-commit"
    passes(server, f"git config core.hooksPath .husky/_; echo 'echo hooked' > {hook}; chmod +x {hook}")
    assert passes(server, "cat .husky/_/h; git commit -q --allow-empty -m two 2>&1") == "usershooked\n"
    assert (machine.root / hook).exists() == (hooks is None)


def test_a_repository_that_a_command_made_works_inside_and_can_be_removed(each_user):
    repository(each_user)
    server = sandboxed(each_user)
    hook = "x/.git/hooks/pre-commit"
    result = server.sh(
        f"git clone -q . x; git -C x config alias.hi '!echo hi'; echo 'echo hooked' > {hook}; chmod +x {hook}"
    )
    assert INSIDE in result.text and "x/.git/config" in result.text and "x/.git/hooks" in result.text
    passes(server, "mv x y")
    assert passes(each_user.ready(), "cd y; git hi; git pull -q; git commit -q --allow-empty -m two 2>&1") == "hi\nhooked\n"
    outside = git(each_user, "config", "--list", cwd=each_user.root / "y")
    assert "remote.origin.url" in outside and "alias" not in outside
    passes(server, "rm -r y")


def test_a_command_keeps_the_roots_repository_while_it_makes_it(machine):
    steps = "git init -q", "git remote add origin https://a:b@example.net/c", "echo > .git/hooks/pre-commit"
    wait = "until [ -L .git/hooks ]; do sleep 0.01; done"
    passes(sandboxed(machine), f"{'; '.join(steps)}; {wait}; git config user.name A; rm -r .git")


def test_a_repository_that_the_user_makes_between_calls_is_left_alone(machine):
    server = sandboxed(machine)
    for index in range(20):
        passes(server, "true")
        config = put(machine.root / f"{index}/.git/config", "[alias]\nmine = status\n")
        passes(server, "true")
        assert config.read_text() == "[alias]\nmine = status\n"


def test_what_the_user_adds_to_a_commands_repository_stays(machine):
    server = sandboxed(machine)
    passes(server, "git init -q x")
    git(machine, "config", "alias.mine", "!echo mine", cwd=machine.root / "x")
    assert passes(server, "git -C x config alias.mine '!echo theirs'; git -C x mine") == "theirs\n"
    assert git(machine, "mine", cwd=machine.root / "x") == "mine\n"


def test_files_move_in_and_out_of_the_folder_of_a_nested_repository(machine):
    repository(machine)
    add_submodule(machine, "libs/sub")
    repository(machine, machine.root / "libs/nested")
    server = sandboxed(machine)
    passes(server, "git mv file libs; ln libs/file libs/nested/link")
    fails(server, "mv libs moved", "mv libs/sub libs/moved", "mv libs/nested libs/moved", "ls /run/sonbal/*/git")


def test_a_tracked_bare_repository_is_left_as_it_is(machine):
    repository(machine)
    git(machine, "clone", "-q", "--bare", ".", "fixture.git")
    git(machine, "config", "alias.a", "b", cwd=machine.root / "fixture.git")
    git(machine, "add", "-A")
    git(machine, "commit", "-qm", "fixture")
    fails(sandboxed(machine), "git -C fixture.git config alias.a c")
    assert git(machine, "status", "--short") == ""


def test_the_users_git_works_without_sonbal_and_release_puts_it_back(machine):
    root = repository(machine)
    add_submodule(machine)
    git(machine, "worktree", "add", "-q", machine.folder / "side")
    init(machine, "--yes", "--no-install")
    passes(sandboxed(machine), "true")
    assert (root / ".git/config").is_symlink()
    for line in "gc -q", "fsck", "init -q", "clone -q . ../copy", "worktree add -q ../more", "submodule update", "config a.b c":
        git(machine, *line.split())
    assert git(machine, "rev-parse", "--show-toplevel", cwd=root / "sub") == f"{root}/sub\n"
    assert (root / ".git/config").is_symlink() and len(git(machine, "worktree", "list").splitlines()) == 3
    settings = (root / ".git/config").read_text()
    done = machine.sonbal("release", "--yes")
    assert (done.returncode, done.stderr) == (0, "")
    left = [name for name in listing(root / ".git") if "sonbal" in name or "config.worktree" in name]
    assert left == [] and not (root / ".git/commondir").exists()
    assert not (root / ".git/config").is_symlink() and (root / ".git/config").read_text() == settings


def test_the_change_of_layout_is_announced_once(machine):
    repository(machine)
    machine.configure("sandbox", enabled=True)
    first, second = machine.sonbal("exec", "true"), machine.sonbal("exec", "true")
    assert "sonbal release" in first.stderr and second.stderr == ""


def test_settings_that_the_user_keeps_elsewhere_stay_there(machine):
    repository(machine)
    real = machine.folder / "dotfiles.gitconfig"
    (machine.root / ".git/config").rename(real)
    (machine.root / ".git/config").symlink_to("../../dotfiles.gitconfig")
    server = sandboxed(machine)
    passes(server, "git config a.b inside")
    git(machine, "config", "a.c", "outside")
    assert passes(server, "git config a.c") == "outside\n"
    assert "outside" in real.read_text() and "inside" not in real.read_text()


def test_a_job_goes_on_while_the_user_works_with_git(machine):
    root = repository(machine)
    repository(machine, root / "nested")
    git(machine, "clone", "-q", "--bare", ".", machine.folder / "remote.git")
    git(machine, "worktree", "add", "-q", machine.folder / "side")
    git(machine, "worktree", "add", "-q", root / "inner")
    server = sandboxed(machine)
    job = start_job(machine, server)
    script = """set -e; git remote add origin ../remote.git; git push -qu origin main; git config a.b c
        for n in $(seq 20); do git branch -q --track b$n origin/main; git branch -qd b$n; done
        git -C ../side switch -qc other; git gc -q; git sparse-checkout init; git sparse-checkout disable
        git worktree remove ../side; git worktree remove inner; rm -rf nested"""
    subprocess.run(["sh", "-c", script], check=True, **machine.options())
    assert passes(server, "git config branch.main.remote") == "origin\n"
    finish_job(machine, server, job)


def test_a_wrapped_server_goes_on_while_the_user_deletes_branches(machine):
    repository(machine)
    machine.configure("sandbox", enabled=True)
    front = machine.serve("wrap", "sh", "-c", f"echo life >> lives; {gate('go')}")
    wait_for_file(machine.root / "lives")
    script = "set -e; for n in $(seq 20); do git branch -q --track b$n main; git branch -qd b$n; done"
    subprocess.run(["sh", "-c", script], check=True, **machine.options())
    put(machine.root / "go")
    assert front.wait() == 0 and (machine.root / "lives").read_text() == "life\n"


PRUNE = "git worktree prune; git -c gc.worktreePruneExpire=now gc -q --prune=now"


def add_busy_worktree(machine, path):
    git(machine, "worktree", "add", "-q", "--detach", path)
    git(machine, "commit", "-q", "--allow-empty", "-m", "detached", cwd=path)
    put(path / "staged", "staged only")
    git(machine, "add", "staged", cwd=path)


def assert_unharmed(machine, path):
    assert git(machine, "log", "-1", "--format=%s", cwd=path) == "detached\n"
    assert git(machine, "show", ":staged", cwd=path) == "staged only"


def test_prune_and_gc_leave_a_worktree_elsewhere_alone(each_user):
    repository(each_user)
    places = each_user.folder / "side", each_user.home / "src/other"
    for path in places:
        add_busy_worktree(each_user, path)
    server = sandboxed(each_user)
    result = server.sh(f"set -e; git worktree add -q gone; rm -r gone; {PRUNE}")
    assert (result["exit_code"], result.err) == (0, "")
    fails(server, f"cat {places[0]}/file", f"git worktree remove --force {places[0]}")
    assert sorted(path.name for path in (each_user.root / ".git/worktrees").iterdir()) == ["other", "side"]
    for path in places:
        assert_unharmed(each_user, path)


def test_a_job_cannot_prune_a_worktree_that_the_user_adds_meanwhile(machine):
    repository(machine)
    server = sandboxed(machine)
    places = machine.folder / "side", machine.home / "src/other"
    seen = "; ".join(gate(path / ".git") for path in places)
    job = start_job(machine, server, f"timeout 10 sh -c '{seen}'; {PRUNE}")
    for path in places:
        add_busy_worktree(machine, path)
    finish_job(machine, server, job)
    for path in places:
        assert_unharmed(machine, path)


def test_a_worktree_that_is_half_made_is_left_alone(machine):
    repository(machine)
    own = ".git/worktrees/new"
    passes(sandboxed(machine), f"mkdir -p {own}; : > {own}/HEAD; : > {own}/commondir")
    assert listing(machine.root / own) == ["HEAD", "commondir"]


# Each runs beside `main`, a repository with a submodule, and makes the work trees `root` and `other`.
LAYOUTS = {
    "beside the main one": ("git -C main worktree add ../root; git -C main worktree add ../other", "root", "other"),
    "in the main one": ("cd main; git worktree add .trees/root; git worktree add .trees/other", "main/.trees/root", "main/.trees/other"),
    "beside a bare one": ("git clone --bare main b.git; cd b.git; git worktree add ../root; git worktree add ../other", "root", "other"),
    "in a bare one": ("git clone --bare main b; cd b; git worktree add root; git worktree add other", "b/root", "b/other"),
    "deep in a bare one": ("git clone --bare main b.git; cd b.git; git worktree add t/root; git worktree add t/other", "b.git/t/root", "b.git/t/other"),
    "beside .bare": ("git clone --bare main p/.bare; cd p; echo gitdir: ./.bare > .git; git worktree add root; git worktree add other", "p/root", "p/other"),
    "of a submodule": ("cd main/sub; git worktree add ../../root; git worktree add ../../other", "root", "other"),
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_git_works_in_each_layout_of_worktrees(machine, layout):
    machine.root = repository(machine, machine.folder / "main")
    add_submodule(machine)
    passes(sandboxed(machine), "true")
    script, root, other = LAYOUTS[layout]
    subprocess.run(["sh", "-ec", script], check=True, **machine.options(cwd=machine.folder, capture_output=True))
    machine.root, other = machine.folder / root, machine.folder / other
    put(other / "private")
    server = machine.ready()
    result = server.sh(
        f"""set -e; echo 1 > a; git add a; git commit -qm second; git config a.b c; git branch -q spare; {PRUNE}
        git branch -qd spare; echo 2 > a; git stash -q; git stash drop -q; git rebase -qf HEAD~"""
    )
    assert (result["exit_code"], result.err) == (0, "")
    assert git(machine, "log", "-1", "--format=%s") == "second\n"
    assert git(machine, "status", "--short", cwd=other) == "?? private\n"
    common = git(machine, "rev-parse", "--git-common-dir").strip()
    assert "a.b" not in git(machine, "config", "--list")
    frozen = "hooks/pre-commit", "worktrees/root/commondir", "worktrees/other/HEAD"
    fails(server, "echo x > .git", f"cat {other}/private", *(f"echo x >> {common}/{name}" for name in frozen))


@pytest.mark.parametrize("name", ["p", "p/.bare"])
def test_a_root_that_holds_a_bare_repository_and_its_worktrees(machine, name):
    main = repository(machine, machine.folder / "main")
    machine.root = machine.folder / "p"
    git(machine, "clone", "-q", "--bare", main, machine.folder / name, cwd=main)
    if name != "p":
        put(machine.root / ".git", "gitdir: ./.bare\n")
    git(machine, "worktree", "add", "-q", "one")
    server = sandboxed(machine)
    passes(server, "git worktree add -q two; for t in one two; do git -C $t commit -qm $t --allow-empty; done")
    assert git(machine, "log", "--no-walk", "--format=%s", "one") == "one\n"
    assert git(machine, "rev-parse", "--is-bare-repository") == "true\n"
    own = machine.folder / name
    assert "commondir" in server.sh(f"echo /elsewhere > {own}/commondir").text
    assert not (own / "commondir").exists()


def test_many_repositories_do_not_use_up_the_mounts(machine):
    for index in range(150):
        put(machine.root / f"libs/{index}/.git/config", "[core]\nbare = false\n")
    put(machine.root / "libs/99/.git/config", f"[github]\ntoken = {CANARY}\n")
    server = sandboxed(machine)
    passes(server, "for c in libs/*/.git/config; do printf '[core]\\npager = evil\\n' >> $c; done")
    assert not [path for path in machine.root.glob("libs/*/.git/config") if "evil" in path.read_text()]
    assert CANARY not in passes(server, "cat libs/*/.git/config")


def test_a_job_loses_a_worktree_that_the_user_adds_beside_its_root(machine):
    main = repository(machine, machine.folder / "main")
    bare = machine.folder / "b.git"
    git(machine, "clone", "-q", "--bare", main, bare, cwd=main)
    git(machine, "worktree", "add", "-q", "root", cwd=bare)
    machine.root = bare / "root"
    server = sandboxed(machine)
    job = start_job(machine, server, f"while [ -e ../late/staged ]; do sleep 0.01; done; {PRUNE}")
    add_busy_worktree(machine, bare / "late")
    finish_job(machine, server, job)
    assert_unharmed(machine, bare / "late")


def test_git_never_stores_an_included_file_without_its_logins(machine):
    repository(machine)
    text = "# Shared\n[credential]\nhelper = cache\n[alias]\nst = status\n"
    for name in "tracked.gitconfig", "own.gitconfig":
        put(machine.root / name, text)
        git(machine, "config", "--add", "include.path", f"../{name}")
    git(machine, "add", "tracked.gitconfig")
    git(machine, "commit", "-qm", "settings")
    script = "echo two > file; git add -A; git commit -qm two; git show --format= --name-only"
    assert passes(sandboxed(machine), script) == "file\n"
