"""Where gh may write without asking, with real releases of gh against a stand-in for its API."""

import json
import os
import shlex

import pytest

from support.github import CURRENT_GH, HOST, RELEASES, GitHub, needs_current_gh
from support.host_tools import answered, assert_refused, await_question, succeeds
from support.sandbox import CANARY, git, passes, put, sandboxed

OWN = f"https://{HOST}/octo/app.git"
FOREIGN = f"https://{HOST}/stranger/library"


@pytest.fixture
def github(machine):
    # gh uploads attachments only with a token of a kind that it knows.
    stand_in = GitHub(machine, token="gho_" + CANARY)
    yield stand_in
    stand_in.close()


def start_project(machine, address=OWN):
    git(machine, "init", "-q", "-b", "main")
    git(machine, "commit", "-q", "--allow-empty", "-m", "Start")
    git(machine, "remote", "add", "origin", address)


def use(machine, release):
    machine.environment["PATH"] = f"{os.path.dirname(release)}:/usr/bin:/bin"


def write_to(repository):
    return f"gh api repos/{repository}/issues -f title=T"


def assert_asks(machine, server, github, script, shown="stranger/library"):
    github.requests.clear()
    question, result = answered(machine, server, "deny", "sh", "-c", script)
    assert_refused(result, "denied")
    assert shown in question["reason"] and github.requests == [], script


def assert_writes(server, github, repository):
    passes(server, write_to(repository))
    assert github.requests[-1][:2] == ("POST", f"/repos/{repository}/issues")


@pytest.mark.parametrize("release", RELEASES)
def test_a_file_goes_to_a_stranger_only_with_approval(machine, github, release):
    start_project(machine)
    use(machine, release)
    put(machine.root / "crash.log", "the crash")
    server = sandboxed(machine)
    line = "gh issue create -R stranger/library -t T -F crash.log"
    assert_asks(machine, server, github, line, f"{HOST}/stranger/library")
    _, result = answered(machine, server, "approve", *line.split())
    assert result["exit_code"] == 0 and "the crash" in github.sent()

    for script in "gh issue create -t T -b B", "GH_REPO=Octo/App gh issue create -t T -b B":
        assert passes(server, script).endswith("/issues/1\n")
    read = "GH_REPO=stranger/library gh api 'repos/{owner}/{repo}' --jq .path"
    assert passes(server, read) == "/repos/stranger/library\n"
    assert passes(server, "gh pr view 7 -R stranger/library --json number") == '{"number":7}\n'


def test_a_write_elsewhere_asks_however_it_is_named(machine, github):
    start_project(machine)
    succeeds(machine, "tools", "add", "gh", "--allow", "^")
    server = sandboxed(machine)
    passes(server, f"git init -q nested; git -C nested remote add origin {FOREIGN}")
    passes(server, f"git init -q based; git -C based remote add origin {OWN}")
    passes(server, "git -C based config remote.origin.gh-resolved stranger/library")
    for script in [
        f"gh -R {HOST}/Stranger/Library pr comment 7 -b B",
        f"gh pr comment {FOREIGN}/pull/7 -b B",
        f"gh issue edit 1 --add-sub-issue 2,{FOREIGN}/issues/3",
        "gh issue develop 1 --branch-repo stranger/library",
        "gh label create x -Rstranger/library",
        "gh repo edit stranger/library -d x",
        write_to("stranger/library"),
        f"gh api -X PUT https://api.{HOST}/repos/stranger/library/contents/x",
        "GH_REPO=stranger/library gh issue create -t T -b B",
        "GH_REPO=stranger/library " + write_to(":owner/:repo"),
        "cd nested; gh release upload v1 file",
        "cd nested; gh issue create -R '' -t T -b B",
        "cd nested; gh label clone octo/app",
        "cd nested; " + write_to("{owner}/{repo}"),
        "cd based; gh pr create --fill",
    ]:
        assert_asks(machine, server, github, script)
    for script, shown in [
        ("gh gist create file", "account"),
        ("gh variable set A -b B --org stranger", "account"),
        ("gh api gists --input file", "gists"),
        ("gh api repositories/1/issues -f title=T", "repositories/1"),
        ("gh discussion comment DC_1 -b B", "DC_1"),
        ("gh api graphql -f 'query=mutation{addComment(input:$i){id}}'", "mutation"),
        ("GH_REPO=elsewhere.invalid/o/r gh pr list", "another host"),
    ]:
        assert_asks(machine, server, github, script, shown)


def test_a_question_about_the_projects_own_repository_names_it(machine, github):
    start_project(machine)
    server = sandboxed(machine)
    for script in [
        "gh api -X PATCH 'repos/{owner}/{repo}/git/refs/heads/main' -f sha=1 -F force=true",
        "gh api -X PUT repos/octo/app/collaborators/stranger",
        "gh release delete v1",
    ]:
        assert_asks(machine, server, github, script, f"writes to {HOST}/octo/app")


@pytest.mark.parametrize("release", RELEASES)
def test_gh_acts_on_the_repository_that_was_judged(machine, github, release):
    start_project(machine)
    use(machine, release)
    succeeds(machine, "tools", "add", "gh", "--ask")
    server = sandboxed(machine)
    passes(server, f"git clone -q . nested; git -C nested remote set-url origin {OWN}")
    for line in "gh pr create -H topic -t T -b B", write_to("{owner}/{repo}"):
        git(machine, "remote", "set-url", "origin", OWN, cwd=machine.root / "nested")
        github.requests.clear()
        call = server.begin_run("sh", "-c", "cd nested; " + line)
        question = await_question(machine)
        git(machine, "remote", "set-url", "origin", FOREIGN, cwd=machine.root / "nested")
        succeeds(machine, "approve", question["id"])
        result = server.result(call)
        assert result["exit_code"] == 0, result.text
        assert "octo" in github.sent() and "stranger" not in github.sent()


def test_every_spelling_of_the_users_remotes_counts(machine, github):
    start_project(machine, f"git@{HOST}:octo/app.git")
    git(machine, "config", "--global", "include.path", "more.gitconfig")
    put(machine.home / "more.gitconfig", f'[url "https://{HOST}/"]\n\tinsteadOf = hub:\n')
    put(machine.home / ".ssh/config", f"Host work other\n  HostName {HOST}\n")
    addresses = {
        "a": f"ssh://git@{HOST}:22/octo/a.git/",
        "b": f"https://me:pass@{HOST}/Octo/B",
        "c": "hub:octo/c",
        "d": "git@work:octo/d.git",
        "unrelated": "https://elsewhere.invalid/octo/unrelated.git",
    }
    for name, address in addresses.items():
        git(machine, "remote", "add", name, address)
    with (machine.root / ".git/config").open("a", newline="") as config:
        config.write(f'[Remote "e"] ; Edited by hand.\r\n URL="https://{HOST}/"\\\r\nocto/e # Mine.')
    server = sandboxed(machine)
    for name in "app", *"abcde":
        assert_writes(server, github, f"octo/{name}")
    assert_asks(machine, server, github, write_to("octo/unrelated"), "octo/unrelated")
    git(machine, "remote", "add", "later", f"https://{HOST}/octo/later")
    assert_writes(server, github, "octo/later")


def test_a_linked_worktree_has_its_repositorys_remotes(machine, github):
    main = machine.home / "main"
    git(machine, "init", "-q", main)
    git(machine, "commit", "-q", "--allow-empty", "-m", "Start", cwd=main)
    git(machine, "remote", "add", "origin", OWN, cwd=main)
    git(machine, "worktree", "add", "-q", machine.root, cwd=main)
    server = sandboxed(machine)
    assert passes(server, "gh issue create -t T -b B").endswith("/issues/1\n")
    assert_asks(machine, server, github, write_to("stranger/library"))


def test_an_included_file_that_commands_can_write_does_not_count(machine, github):
    start_project(machine)
    server = sandboxed(machine)
    passes(server, f"git config -f shared.gitconfig remote.upstream.url {FOREIGN}")
    git(machine, "config", "include.path", "../shared.gitconfig")
    assert_asks(machine, server, github, "gh issue create -t T -b B")
    assert_writes(server, github, "octo/app")


def test_a_repository_that_a_command_made_does_not_count(machine, github):
    server = sandboxed(machine)
    made = f"git init -q; git remote add origin {FOREIGN}; "
    assert_asks(machine, server, github, made + "gh issue create -t T -b B")
    server.close()
    git(machine, "remote", "rename", "origin", "theirs")
    git(machine, "remote", "add", "origin", OWN)
    server = machine.ready()
    assert_asks(machine, server, github, write_to("stranger/library"))
    assert_writes(server, github, "octo/app")


def test_settings_that_a_command_can_still_reach_do_not_count(machine, github):
    server = sandboxed(machine)
    passes(server, "git init -q; ln .git/config other-name")
    # The next command would end this, by moving the settings into a new file.
    with (machine.root / "other-name").open("a") as other:
        other.write(f'[remote "x"]\nurl={FOREIGN}\n')
    assert FOREIGN in git(machine, "remote", "-v")
    assert_asks(machine, server, github, write_to("stranger/library"))


def test_a_nested_repository_does_not_count_as_a_root_either(machine, github):
    start_project(machine)
    server = sandboxed(machine)
    passes(server, f"git init -q nested; git -C nested remote add origin {FOREIGN}")
    server.close()
    machine.root /= "nested"
    assert_asks(machine, machine.ready(), github, "gh issue create -t T -b B")


def test_a_repository_that_the_user_makes_later_counts(machine, github):
    machine.configure("sandbox", enabled=True)
    succeeds(machine, "exec", "--", "true")
    start_project(machine)
    assert_writes(machine.ready(), github, "octo/app")


@needs_current_gh
def test_attachments_come_from_the_workspace(machine, github):
    start_project(machine)
    use(machine, CURRENT_GH)
    put(machine.root / "shots/a.png", "the picture")
    secret = put(machine.home / "secret.png")
    server = sandboxed(machine)
    create = "gh issue create -t T -b 'See ![it](shots/a.png).' --attach "
    for path in secret, "../home/secret.png#Text":
        assert_refused(server.sh(create + shlex.quote(str(path))), "outside the workspace")
    assert github.requests == []
    passes(server, create + "'./shots/a.png#Text'")
    body = json.loads(github.requests[-1][2])["variables"]["input"]["body"]
    assert "the picture" in github.sent()
    assert body == f"See ![it](https://{HOST}/user-attachments/assets/1)."
    github.requests.clear()
    passes(server, create + f"{machine.root}/shots/a.png")
    assert "the picture" in github.sent()


@needs_current_gh
def test_a_worktree_is_made_in_the_workspace(machine, github):
    start_project(machine)
    use(machine, CURRENT_GH)
    upstream = machine.home / "upstream/octo/app.git"
    git(machine, "clone", "-q", machine.root, upstream)
    put(upstream / "theirs.txt", "their work")
    for words in "switch -qc theirs", "add .", "commit -qm Theirs":
        git(machine, *words.split(), cwd=upstream)
    # A rewrite to `~` is not carried in, so only the host's fetch follows it.
    git(machine, "config", "--global", "url.~/upstream/.insteadOf", f"https://{HOST}/")
    machine.configure("sonbal", host_tools={"gh_pr_checkout": True})
    server = sandboxed(machine)
    assert_refused(server.sh(f"gh pr checkout 7 --worktree {machine.home}/x"), "outside the workspace")
    checkout = "gh pr checkout 7 --worktree trees/seven >&2; "
    assert passes(server, checkout * 2 + "cat trees/seven/theirs.txt") == "their work"
    assert passes(server, "gh pr checkout 7 --detach --worktree other >&2; cat other/*") == "their work"
    assert passes(server, "gh pr checkout 7 --detach --worktree other >&2; cat other/*") == "their work"
