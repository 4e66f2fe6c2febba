"""Everyday ways to write a grant or a call that must not lead to a silent wrong result."""

import os

import pytest

from support.github import RELEASES
from support.host_tools import assert_refused, grant, succeeds
from support.sandbox import CANARY, passes, put, rule
from test_gh_repositories import github, start_project, use  # noqa: F401
from test_grant_reach import REFUSED, RUNS, expect, unattended


def test_a_deny_pattern_may_start_with_the_tools_name(machine):
    grant(machine, "cloud", "echo ran", "--deny", "^cloud destroy|^cloud +wipe", "--deny", "cloud rm")
    server = unattended(machine)
    expect(server, REFUSED, "cloud destroy", "cloud -chdir=infra destroy", "cloud wipe", "cloud rm x")
    expect(server, RUNS, "cloud plan", "cloud plan rm", "cloud")


def test_the_tools_name_is_a_prefix_however_it_is_joined(machine):
    for name in "dbctl", "my-tool", "go":
        grant(machine, name, "echo ran")
    server = unattended(machine)
    expect(server, REFUSED, "DBCTLCONFIG=x dbctl", "MYTOOL_DB=x my-tool")
    expect(server, RUNS, "DBCTL=dbctl dbctl", "DBCTLX_A=1 dbctl", "GOAL=1 go", "DBCTL_EDITOR=vi dbctl")


def test_a_tool_gets_the_callers_time_zone_but_no_path(machine):
    grant(machine, "clock", 'echo "[$TZ]"')
    script = "TZ=Asia/Tokyo clock; TZ=:/etc/passwd clock; TZ=../x clock"
    assert passes(unattended(machine), script).split() == ["[Asia/Tokyo]", "[]", "[]"]


def test_exec_does_not_drop_a_tools_variable(machine):
    machine.configure("sandbox", enabled=True)
    grant(machine, "aws", 'echo "ran $AWS_PROFILE"', "--caller-env", "AWS_S*")
    for name in "AWS_PROFILE", "AWS_SECRET_ACCESS_KEY":
        done = machine.sonbal("exec", "--", "sh", "-c", "aws s3 ls", env={name: CANARY})
        assert (done.returncode, done.stdout) == (126, "")
        assert f"--pass-env {name}" in done.stderr and CANARY not in done.stderr
    assert succeeds(machine, "exec", "aws", env={"OTHER": "1", "AWS_PAGER": "less"}) == "ran \n"
    for flag, shown in ("--caller-env", "staging"), ("--pass-env", "[masked]"):
        succeeds(machine, "tools", "add", "aws", flag, "AWS_PROFILE")
        assert succeeds(machine, "exec", "aws", env={"AWS_PROFILE": "staging"}) == f"ran {shown}\n"


def test_gh_sends_no_empty_file_in_place_of_a_hidden_one(machine, github):  # noqa: F811
    start_project(machine)
    put(machine.root / "notes", "the notes")
    server = unattended(machine, rule("fs_read", "deny", put(machine.root / ".env")))
    for line in "issue create -t T -F .env", "release upload v1 .env#x --clobber", "api markdown -F text=@.env":
        assert_refused(server.sh(f"gh {line}"), ".env, which is hidden", "name another file")
    assert github.requests == []
    passes(server, "gh issue create -t .env -F notes; gh release download v1 -D .")
    assert "the notes" in github.sent()


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("line", ["label list", "workflow list -R stranger/library", "repo list", "secret list"])
def test_a_read_of_gh_does_not_ask(machine, github, release, line):  # noqa: F811
    start_project(machine)
    use(machine, release)
    result = unattended(machine).sh(f"gh {line}")
    assert github.requests and "approval" not in result.err, result.text


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_mode_that_root_may_not_set_is_explained(machine):
    (machine.root / "shared").mkdir()
    (machine.root / "shared").chmod(0o2775)
    server = unattended(machine)
    assert "Add `g-s`" in server.run("chmod", "u+w", "shared").text
    passes(server, "chmod u+w,g-s shared")
