"""A grant allows no more than it seems to: patterns, paths, variables, and the store's lock."""

import fcntl
import json
import os
import random
import shlex
import subprocess

import pytest

from support.clock import clock  # noqa: F401
from support.events import await_event
from support.host_tools import (
    answered,
    assert_refused,
    await_question,
    grant,
    granted,
    install,
    relay,
    succeeds,
)
from support.machine import SONBAL
from support.processes import wait_until
from support.project import init, on_terminal, write_rules
from support.sandbox import CANARY, passes, put, rule, sandboxed

RUNS, ASKS, REFUSED = "runs", "asks", "refused"


def unattended(machine, *rules, **settings):
    """A server whose questions end at once, unanswered."""
    machine.configure("sonbal", host_tools={"approval_timeout_ms": 1}, **settings)
    return sandboxed(machine, *rules)


def outcome(server, line):
    result = server.sh(line)
    if result["exit_code"] == 0 and result.out.startswith("ran"):
        return RUNS
    assert_refused(result)
    return ASKS if "waits for the user's approval" in result.err else REFUSED


def expect(server, wanted, *lines):
    assert {line: outcome(server, line) for line in lines} == dict.fromkeys(lines, wanted)


def test_an_allow_pattern_makes_every_other_call_ask(machine):
    grant(machine, "cloud", "echo ran", "--allow", "^plan")
    server = unattended(machine)
    expect(server, RUNS, "cloud plan", "cloud plan -out x")
    expect(server, ASKS, "cloud destroy", "cloud", "cloud --name plan destroy", "cloud -v=plan destroy")
    stored = json.loads((machine.state / "grants.json").read_text())
    stored["grants"][0]["ask"] = False
    put(machine.state / "grants.json", json.dumps(stored))
    expect(server, ASKS, "cloud destroy")
    assert granted(machine)["cloud"]["ask"] is True


def test_a_flags_value_does_not_pass_for_an_allowed_command(machine):
    patterns = ["describe", "^(-[^ ]+ )*plan", "--dry-run", "^-c SELECT ", "^query a b"]
    grant(machine, "cloud", "echo ran", *(f"--allow={each}" for each in patterns))
    server = unattended(machine)
    allowed = ["ec2 describe-x", "--tag describe x describe", "-x=1 plan", "rm --dry-run", "-c 'SELECT 1'"]
    expect(server, RUNS, *(f"cloud {each}" for each in allowed), "cloud query 'a b' c")
    fooling = ["--tag describe destroy", "-chdir=describe destroy", "destroy --note=--dry-run"]
    expect(server, ASKS, *(f"cloud {each}" for each in fooling), "cloud '-x=1 plan' destroy")


def test_flags_do_not_hide_a_denied_command(machine):
    patterns = ["^destroy", "^s3 rm( |$)", "^push .*--force", "cluster delete"]
    grant(machine, "cloud", "echo ran", *(f"--deny={each}" for each in patterns))
    server = unattended(machine)
    flags = ["-chdir=infra", "-v", "--region eu", "-n 'a b'", "+nightly", "''", "--", "ENV=prod", "-p 7"]
    dice = random.Random(14)
    for words in [["destroy"], ["s3", "rm", "x"], ["beta", "container", "cluster", "delete"]] * 8:
        line = " ".join(" ".join([*dice.sample(flags, dice.randrange(4)), word]) for word in words)
        assert_refused(server.sh(f"cloud {line}"), "deny pattern of its grant matches")
    expect(server, REFUSED, "cloud --force push origin")
    many = " ".join(f"--flag{number} value" for number in range(25))
    harmless = ["plan destroy", "-chdir=destroy plan", "plan --out destroy", "--region eu s3 ls rm"]
    expect(server, RUNS, *(f"cloud {each}" for each in harmless), f"cloud ec2 run {many}")
    assert_refused(server.sh(f"cloud {'-v a ' * 400} plan"), "too many flags")


def test_denials_stay_until_the_grant_is_removed(machine):
    grant(machine, "cloud", "echo ran", "--global", "--deny", "^everywhere")
    succeeds(machine, "tools", "add", "cloud", "--global")
    succeeds(machine, "tools", "add", "cloud", "--deny", "^here")
    assert "cloud: deny ^here" in succeeds(machine, "tools", "add", "cloud", "--deny", "^too")
    succeeds(machine, "tools", "add", "cloud", "--deny", "^too")
    succeeds(machine, "tools", "add", "cloud", "--global", "--deny", "^later")
    write_rules(machine, tools=["cloud"])
    on_terminal(machine, "init", "--no-install", typed="y\nn\nn\nn\n")
    server = unattended(machine)
    passes(server, "sonbal tools request cloud --reason x")
    assert sorted(granted(machine)["cloud"]["deny"]) == ["^everywhere", "^here", "^later", "^too"]
    expect(server, REFUSED, "cloud everywhere", "cloud here", "cloud too", "cloud later")
    succeeds(machine, "tools", "rm", "cloud")
    expect(server, RUNS, "cloud here")
    succeeds(machine, "tools", "add", "cloud")
    expect(server, REFUSED, "cloud everywhere")
    succeeds(machine, "tools", "rm", "cloud", "--global")
    expect(server, RUNS, "cloud everywhere")


def test_too_many_denials_leave_the_grant_as_it_was(machine):
    grant(machine, "cloud", "true", *(f"--deny=^a{number}" for number in range(64)))
    done = machine.sonbal("tools", "add", "cloud", "--deny", "^b")
    assert done.returncode == 1 and "tools rm" in done.stderr
    assert len(granted(machine)["cloud"]["deny"]) == 64


@pytest.fixture
def with_secrets(machine):
    root = machine.root
    for name in ".env", "conf/a.key", "store/linked", "private/x", "src/main.c", "a=b.key":
        put(root / name)
    put(machine.home / "login")
    (root / "b.key").symlink_to("store/linked")
    (root / "alias").symlink_to(".env")
    (root / "out").symlink_to(machine.home)
    (root / "src/python").symlink_to("/bin/sh")
    (root / "bundle").mkdir()
    (root / "bundle/link").symlink_to(machine.home / "login")
    os.link(root / ".env", root / "twin")
    grant(machine, "cloud", "echo ran", "--allow", "^", "--caller-env", "CLOUD_FILE")
    hidden = [root / name for name in (".env", "*.key", "conf/*.key", "private")]
    return unattended(machine, rule("fs_read", "deny", *hidden))


def spellings(path):
    forms = ["{}", "--file={}", "-f{}", "-xvf{}", "@{}", "key={}", "--set=key=@{};type=x", "a,{},b"]
    forms += ["file://{}", "fileb://{}", "{}:/data", '{{"file": "{}"}}']
    return ["cloud " + shlex.quote(form.format(path)) for form in forms]


def test_a_call_that_names_a_hidden_file_asks(machine, with_secrets):
    expect(with_secrets, ASKS, *spellings(".env"))
    names = ["./src/../.env", f"{machine.root}/.env", "conf/a.key", "private/new", "a=b.key", "alias"]
    names += ["twin", "store/linked", "file://%2eenv", ".", "conf", "-C src ../.env"]
    expect(with_secrets, ASKS, *(f"cloud {name}" for name in names), "cd src; cloud ../.env")
    expect(with_secrets, ASKS, "CLOUD_FILE=.env cloud")
    assert "it names .env, which is hidden" in with_secrets.run("cloud", "-f.env").err


def test_a_call_that_names_a_file_outside_the_project_asks(machine, with_secrets):
    expect(with_secrets, ASKS, *spellings(machine.home / "login"))
    names = ["..", "../new", "~/login", "~", "$HOME/login", "--to=~/new/file", "out/login", "bundle", "/"]
    names += [f"{machine.home}/new", "file://localhost/etc/passwd", "sqlite:////etc/passwd"]
    names += ["/repos/../etc/passwd", f"/proc/self/root{machine.root}/src", "~root"]
    expect(with_secrets, ASKS, *(f"cloud {shlex.quote(name)}" for name in names))


def test_ordinary_arguments_do_not_ask(machine, with_secrets):
    names = ["src", "src/main.c", "-fsrc/new.c", f"--in={machine.root}/src", "/repos/x", "/dev/null", "-"]
    names += ["https://example.com/etc/passwd?next=/etc/passwd", "--url=s3://bucket/.env", "main..HEAD"]
    names += ["git@example.com:o/r.git", "~1.2", "do not commit .env", "x" * 300, "x " * 9000, ".envoy"]
    names += ["arn:aws:iam::1:role/x", "", "user@example.com", "--path=/api/v1/users", "s/a/b/", "Fix 'x'."]
    expect(with_secrets, RUNS, *(f"cloud {shlex.quote(name)}" for name in names))
    expect(with_secrets, RUNS, "cd src; cloud . ../src/main.c", "CLOUD_FILE=/etc/passwd cloud")


def test_a_hidden_file_asks_however_its_accents_are_stored(machine):
    grant(machine, "cloud", "echo ran")
    stored = put(machine.root / "cle\u0301")
    server = unattended(machine, rule("fs_read", "deny", machine.root / "cl\u00e9"))
    expect(server, ASKS, f"cloud {stored.name}")


def test_a_hidden_file_is_read_only_once_the_user_approves(machine):
    grant(machine, "show", 'cat "$1"')
    server = sandboxed(machine, rule("fs_read", "deny", put(machine.root / ".env")))
    question, result = answered(machine, server, "deny", "show", ".env")
    assert_refused(result, "denied")
    assert "hidden" in question["reason"]
    assert answered(machine, server, "approve", "show", ".env")[1].out == CANARY


def test_an_approval_does_not_cover_a_link_that_was_made_while_it_waited(machine):
    grant(machine, "show", 'cat "$1"', "--ask")
    server = sandboxed(machine, rule("fs_read", "deny", put(machine.root / ".env")))
    call = server.begin_run("show", "notes")
    question = await_question(machine)
    (machine.root / "notes").symlink_to(".env")
    succeeds(machine, "approve", question["id"])
    again = await_question(machine)
    assert "hidden" in again["reason"]
    succeeds(machine, "deny", again["id"])
    assert_refused(server.result(call), "denied")


def test_arguments_that_take_too_long_to_check_ask(with_secrets):
    result = with_secrets.run("cloud", *["a=" * 2000] * 9)
    assert_refused(result, "too many paths")


def test_a_box_cannot_name_a_hidden_file_unasked(machine):
    machine.configure("sonbal", host_tools={"approval_timeout_ms": 1})
    machine.configure("sandbox", enabled=True, rules=[rule("fs_read", "deny", put(machine.root / ".own"))])
    grant(machine, "show", 'cat "$1"')
    put(machine.root / "plain", "plain")
    shim = machine.folder / "show"
    shim.symlink_to(SONBAL)
    with relay(machine) as (_, socket):
        options = machine.options(env={"SONBAL_RELAY": str(socket), "SONBAL_RELAY_ROOT": str(machine.root)})
        plain, hidden = (
            subprocess.run([shim, name], capture_output=True, text=True, **options) for name in ("plain", ".own")
        )
    assert plain.stdout == "plain"
    assert (hidden.returncode, hidden.stdout) == (126, "") and "is hidden" in hidden.stderr


def test_a_variable_that_the_tool_would_miss_refuses_the_call(machine):
    for name in "aws", "kubectl", "terraform", "my-tool.sh", "yarn":
        grant(machine, name, "echo ran")
    grant(machine, "deploy", "echo ran", "--pass-env", "STAGE")
    machine.environment["STAGE"] = "production"
    server = unattended(machine)
    result = server.sh(f"AWS_PROFILE={CANARY} $(echo aws) s3 ls")
    assert_refused(result, "AWS_PROFILE is set", "--caller-env AWS_PROFILE")
    assert CANARY not in result.err + json.dumps(await_event(machine, "refusal"))
    lines = ["KUBECONFIG=x kubectl", "TF_VAR_a=1 terraform", "AWS_PROFILE=x terraform", "STAGE=test deploy"]
    expect(server, REFUSED, *lines, "MY_TOOL_DB=x my-tool.sh")
    lines = ["OTHER=1 aws", "AWS_PAGER=cat aws", "AWS_PROFILE= aws", "AWS_PROFILE=x deploy", "yarn"]
    expect(server, RUNS, *lines, "MY_NAME=x my-tool.sh")


def test_a_caller_sets_only_the_variables_that_the_grant_names(machine):
    flags = ["--caller-env=AWS_PROFILE", "--caller-env=TF_*", "--caller-env=L*", "--allow=^$"]
    grant(machine, "aws", 'echo "ran $AWS_PROFILE $TF_VAR_a $OTHER"', *flags)
    assert granted(machine)["aws"]["caller_env"] == ["AWS_PROFILE", "TF_*", "L*"]
    assert "aws: caller_env TF_*" in succeeds(machine, "tools", "list")
    server = sandboxed(machine)
    assert passes(server, "AWS_PROFILE='a b' TF_VAR_a=1 OTHER=2 aws") == "ran a b 1 \n"
    assert_refused(server.sh("AWS_REGION=x aws"), "AWS_REGION")
    assert_refused(server.sh("LD_LIBRARY_PATH=. aws"), "never takes that")
    question, result = answered(machine, server, "approve", "env", "AWS_PROFILE=prod", "aws", "rm")
    assert "AWS_PROFILE=prod" in question["command"] and result.out.startswith("ran prod")


def test_no_grant_lets_a_caller_choose_what_is_loaded(machine):
    for name in "PATH", "LD_PRELOAD", "LD_*", "PYTHONPATH", "NODE_OPTIONS", "BASH_ENV", "HOME", "https_proxy":
        done = machine.sonbal("tools", "add", "true", "--caller-env", name)
        assert done.returncode == 1 and "no caller may set" in done.stderr, name
    for name in "*", "A=hunter2", "":
        done = machine.sonbal("tools", "add", "true", "--caller-env", name)
        assert done.returncode != 0 and "hunter2" not in done.stderr, name
    assert granted(machine) == {}


def test_a_variable_from_the_users_settings_is_obeyed_or_refused(machine):
    grant(machine, "aws", 'echo "ran $AWS_REGION"')
    grant(machine, "kubectl", "echo ran")
    server = unattended(machine, environment={"AWS_REGION": "eu-1", "KUBECONFIG": "./config"})
    assert passes(server, "aws") == "ran eu-1\n"
    expect(server, REFUSED, "AWS_REGION=us-1 aws", "kubectl")


def test_a_project_can_request_variables(machine):
    install(machine, "aws", "true")
    write_rules(machine, tools=[{"name": "aws", "allow": ["^s3 ls"], "callerEnv": ["AWS_PROFILE"]}])
    assert "--caller-env 'AWS_PROFILE'" in init(machine, "--no-install").stdout
    on_terminal(machine, "init", "--no-install", typed="y\nn\nn\nn\n")
    stored = granted(machine)["aws"]
    assert (stored["caller_env"], stored["ask"]) == (["AWS_PROFILE"], True)
    write_rules(machine, tools=[{"name": "aws", "callerEnv": ["LD_PRELOAD"]}])
    done = machine.sonbal("rules")
    assert done.returncode == 1 and "rules.json:" in done.stderr


def test_a_held_lock_delays_only_changes_of_the_grants(machine):
    grant(machine, "deploy", "echo ran")
    names = [install(machine, f"tool{number}", "true").name for number in range(6)]
    with open(machine.state / "grants.lock") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        server = sandboxed(machine)
        jobs = []
        for name in names:
            jobs.append(server.start("sonbal", "tools", "request", name, "--reason", "x"))
            question = await_question(machine)
            succeeds(machine, "approve", question["id"])
            await_event(machine, "approval", id=question["id"])
        assert passes(server, "deploy") == "ran\n"
        assert list(granted(machine)) == ["deploy"]
    assert [server.finish(job)["exit_code"] for job in jobs] == [0] * len(names)
    assert sorted(granted(machine)) == ["deploy", *names]


def test_a_change_that_cannot_get_the_lock_names_the_cause(machine, clock):
    grant(machine, "deploy", "true")
    with open(machine.state / "grants.lock") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        waiters = clock.waiters()
        command = machine.serve("tools", "rm", "deploy")
        wait_until(lambda: clock.waiters() > waiters, "the wait")
        clock.skip(5000)
        assert command.wait() == 1
    assert "grants.lock" in command.log and "another process holds" in command.log
    assert "deploy" in granted(machine)
