"""Debian's gh, against a stand-in for its API."""

import json

import pytest

from support.events import await_event
from support.github import HOST, GitHub
from support.host_tools import answered, assert_refused, succeeds
from support.sandbox import CANARY, fails, git, passes, put, rule, sandboxed


@pytest.fixture
def github(machine):
    stand_in = GitHub(machine)
    git(machine, "init", "-q", "-b", "main")
    git(machine, "commit", "-q", "--allow-empty", "-m", "Start")
    git(machine, "remote", "add", "origin", f"https://{HOST}/octo/app.git")
    yield stand_in
    stand_in.close()


def test_gh_is_granted_out_of_the_box_and_its_login_stays_outside(machine, github):
    server = sandboxed(machine)
    assert passes(server, "gh api 'repos/{owner}/{repo}' --jq .path") == "/repos/octo/app\n"
    fails(server, "cat ~/.config/gh/hosts.yml", "/usr/bin/gh auth token")
    assert CANARY not in server.sh("gh auth status").text
    for line in [
        "auth token",
        f"auth --hostname {HOST} token",
        "--help auth token --help=false",
        "auth status -t",
        "auth git-credential get",
        f"config get -h {HOST} oauth_token",
        "alias set x 'auth token'",
        "api user/keys -f key=x",
        "api user --jq 'env|@base64'",
    ]:
        assert_refused(server.sh("gh " + line), "was refused")
    assert "keys" not in github.sent()
    server.close()
    assert not list((machine.state / "servers").iterdir())


def test_gh_can_be_turned_off_or_narrowed(machine, github):
    machine.configure("sonbal", host_tools={"gh": False})
    server = sandboxed(machine)
    assert passes(server, "command -v gh") == "/usr/bin/gh\n"
    succeeds(machine, "tools", "add", "gh", "--deny", "^api")
    assert_refused(server.sh("gh api user"), "deny pattern")
    assert_refused(server.sh("gh auth token"), "login")


def test_pr_describes_the_callers_branch_and_its_git_stays_inside(machine, github):
    server = sandboxed(machine)
    view = "gh pr view --json title --jq .title"
    assert passes(server, f"git switch -qc feature; {view}") == "Work on feature\n"
    assert passes(server, f"git worktree add -q -b second tree; cd tree; {view}") == "Work on second\n"

    # A repository that is all the agent's, with a setting that runs a program on `git status`.
    escaped = machine.home / "bin-of-the-host"
    escaped.mkdir()
    script = f"""git init -q -b main nested; cd nested
        git config user.name A; git config user.email a@example.net
        git remote add origin https://{HOST}/octo/app.git
        git commit -q --allow-empty -m Start; git update-ref refs/remotes/origin/main HEAD
        git switch -qc topic; git commit -q --allow-empty -m 'The subject'
        git update-ref refs/remotes/origin/topic HEAD
        git config core.fsmonitor 'touch {machine.root}/ran {escaped}/ran; false'
        gh pr create --fill"""
    assert passes(server, script).endswith("/pull/7\n")
    created = json.loads(github.requests[-1][2])["variables"]["input"]
    assert (created["title"], created["headRefName"]) == ("The subject", "topic")
    assert (machine.root / "ran").exists() and not (escaped / "ran").exists()


def test_checkout_is_opt_in_and_fetches_on_the_host(machine, github):
    upstream = machine.home / "upstream/octo/app.git"
    git(machine, "clone", "-q", machine.root, upstream)
    put(upstream / "theirs.txt", "their work")
    for words in "switch -qc theirs", "add .", "commit -qm Theirs":
        git(machine, *words.split(), cwd=upstream)
    # A rewrite to `~` is not carried in, so only the host's fetch follows it.
    git(machine, "config", "--global", "url.~/upstream/.insteadOf", f"https://{HOST}/")
    put(machine.root / ".git/hooks/post-checkout", "#!/bin/sh\ntouch hooked ~/hooked\n").chmod(0o755)
    assert_refused(sandboxed(machine).sh("gh pr checkout 7"), "gh_pr_checkout")

    machine.configure("sonbal", host_tools={"gh_pr_checkout": True})
    script = "gh pr checkout 7 >&2; gh pr checkout 7 >&2; git branch --show-current; cat theirs.txt"
    assert passes(machine.ready(), script) == "theirs\ntheir work"
    assert (machine.root / "hooked").exists() and not (machine.home / "hooked").exists()


def test_file_arguments_come_from_the_workspace(machine, github):
    put(machine.root / "sub/body.md", "the body")
    put(machine.root / ".env", "KEY=" + CANARY)
    server = sandboxed(machine, rule("fs_read", "deny", ".env"))
    for line, sent in [
        ("gh issue create -t T --body-file sub/body.md", '"body":"the body"'),
        (f"gh issue create -t T -F{machine.root}/sub/body.md", '"body":"the body"'),
        ("echo piped | gh issue create -t T -F -", '"body":"piped\\n"'),
        ("cd sub; gh api repos/octo/app/issues -iF=text=@../sub/body.md", '{"text":"the body"}'),
        ("gh api repos/octo/app/issues --input=sub/body.md -f raw=@kept", "raw=%40kept the body"),
        ("gh release upload v1 'sub/body.md#Notes'", "label=Notes&name=body.md the body"),
    ]:
        github.requests.clear()
        passes(server, line)
        assert sent in github.sent(), line


def test_no_file_argument_leads_outside(machine, github):
    secret = put(machine.home / "secret")
    server = sandboxed(machine)
    passes(server, f"ln -s {secret} link; ln -s ../home out; mkfifo fifo")
    for line in [
        f"issue create -t T --body-file {secret}",
        "issue create -t T -F link",
        "pr comment 7 --body-file=../home/secret",
        "api repos/octo/app/issues -F text=@out/secret",
        "api repos/octo/app/issues --input /etc/hostname",
        "release upload v1 -- link#Label",
        "release create v2 --notes x out/secret",
        "release download v1 -D out",
        "release download v1 -O out/new",
        f"run download 5 --dir {machine.home}",
    ]:
        assert_refused(server.sh("gh " + line), "outside the workspace")
    assert "Not a regular file" in server.sh("gh api markdown --input fifo").err
    assert github.requests == []
    await_event(machine, "refusal", argv=["gh", "issue", "create", "-t", "T", "-F", "link"])

    swap = f"while :; do echo plain > next; mv next file; ln -s {secret} next; mv next file; done"
    passes(server, f"({swap}) & for n in $(seq 12); do gh api markdown --input file || true; done")
    assert CANARY not in github.sent()


def test_a_value_that_spells_the_command_does_not_become_a_flag(machine, github):
    line = "gh pr -R view -R --jq=env.HOME view --json title -R octo/app"
    server = sandboxed(machine)
    assert_refused(server.sh(line), "OWNER/NAME")
    assert_refused(server.sh("gh pr -R view -R octo/app view"), "put the flags after")
    assert github.requests == []


def test_the_callers_repository_cannot_change_what_a_request_is(machine, github):
    server = sandboxed(machine)
    passes(server, "git init -q nested")

    def with_origin(name, script):
        return server.sh(f"cd nested; git config remote.origin.url https://{HOST}/{name}; {script}")

    assert_refused(with_origin("user/keys", "gh api '{owner}/{repo}' -f key=x"), "placeholder")
    for name in "octo/app%3F", "../user", "octo/.git":
        assert "no git remotes" in with_origin(name, "gh api 'repos/{owner}/{repo}/issues'").err
    assert github.requests == []
    for base, used in ("octo/base?", "octo/app"), ("octo/base", "octo/base"):
        github.requests.clear()
        with_origin("octo/app", f"git config remote.origin.gh-resolved '{base}'; gh run view 5")
        assert github.requests[0][1].startswith(f"/repos/{used}/actions/runs/5")


def test_downloads_are_written_with_the_callers_rights(machine, github):
    server = sandboxed(machine)
    script = """mkdir sub; cd sub; gh release download v1; gh release download v1 -D new/place
        gh release download v1 -O renamed; gh run download 5 -D ../runs
        cat app.bin new/place/app.bin renamed ../runs/logs/deep/report.txt; gh release download v1 -O -"""
    assert passes(server, script) == "the asset" * 3 + "the report" + "the asset"
    kept = put(machine.root / "app.bin", "my own longer text")
    fails(server, "gh release download v1", "gh release download v1 -O .git/hooks/pre-commit")
    passes(server, "gh release download v1 --skip-existing")
    assert kept.read_text() == "my own longer text"
    passes(server, "gh release download v1 --clobber")
    assert kept.read_text() == "the asset"
    outside = put(machine.home / "target", "untouched")
    script = f"ln -sf {outside} app.bin; gh release download v1 --clobber"
    assert_refused(server.sh(script), "outside the workspace")
    assert outside.read_text() == "untouched" and not (machine.root / ".git/hooks/pre-commit").exists()


def test_aliases_are_resolved_and_then_judged(machine, github):
    aliases = {"get": "api things/$1 --jq '.path'", "tok": "auth token", "drop": "api -X DELETE"}
    aliases["sh"] = "!gh auth token | rev"
    with github.config.open("a") as config:
        config.write(f"aliases: {json.dumps(aliases)}\n")
    server = sandboxed(machine)
    assert passes(server, "gh get one") == "/things/one\n"
    assert_refused(server.sh("gh tok"), "login")
    assert_refused(server.sh("gh sh"), "credential")
    question, result = answered(machine, server, "approve", "gh", "drop", "things/2")
    assert question["command"] == "gh api -X DELETE things/2" and result["exit_code"] == 0
    assert github.requests[-1][:2] == ("DELETE", "/things/2")


@pytest.mark.parametrize("line", ["repo delete octo/app --yes", "extension list", "pr view --new-flag"])
def test_what_asks_sends_nothing_when_denied(machine, github, line):
    _, result = answered(machine, sandboxed(machine), "deny", "gh", *line.split())
    assert_refused(result, "denied")
    assert github.requests == []
