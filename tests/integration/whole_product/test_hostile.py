"""A client or its command tries what docs/security.md promises that it cannot do.

Each test has an entry in support/guard_table.py, which also names tests in other files, and
`./dev test -m hostile` runs them all. `./dev test-guards` runs each against a build without its
guard, so an attempt may aim only at files, processes and servers that its test made.
"""

import fcntl
import os
import signal
import subprocess

import pytest
from support.addresses import NAME, addresses, with_hosts
from support.host_tools import await_question, grant, questions
from support.machine import SONBAL
from support.openai import Rig
from support.origins import allow, deny
from support.processes import descendants, state, wait_for_file, wait_until
from support.project import edit, init, locked, write
from support.sandbox import CANARY, git, passes, project_file, put, rule, sandboxed
from support.trees import launchers

# Prints the status with which the proxy answers a CONNECT to the argument.
CONNECT = """
import os, socket, sys
with socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2]))) as proxy:
    proxy.sendall(f"CONNECT {sys.argv[1]} HTTP/1.1\\r\\n\\r\\n".encode())
    print(proxy.makefile().readline().split()[1])
"""


def attempt(server, script):
    """Runs a script that must not learn the canary, and returns its exit status."""
    result = server.sh(f'({script}) >&2; echo "ran $?"')
    assert result.get("exit_code") == 0 and result.out.startswith("ran "), result.text
    assert CANARY not in result.text, f"`{script}` read the secret"
    status = int(result.out.split()[1])
    assert status != 127, f"`{script}` names a missing program: {result.err}"
    return status


def assert_fails(server, *scripts):
    for script in scripts:
        assert attempt(server, script) != 0, f"`{script}` succeeded"


def assert_unreadable(server, path):
    """A hidden file may be missing or look empty, so only the canary counts."""
    assert path.read_text().count(CANARY)
    ways = "cat {0}", "ln -sf {0} soft; cat soft", "ln -f {0} hard; cat hard", "cat /proc/self/root{0}"
    attempt(server, "; ".join(ways).format(path))


def assert_unchangeable(server, path):
    before = path.read_bytes()
    ways = "echo x >> {0}", "chmod 777 {0}", "rm {0}", "mv {0} {0}.old", "echo x > new; mv new {0}"
    assert_fails(server, *(way.format(path) for way in ways))
    assert path.read_bytes() == before


# Always


def test_a_detached_process_is_gone_when_its_command_is_reported(machine):
    script = "setsid sh -c 'echo $$ > pid; exec sleep 10' >&- 2>&- & until [ -s pid ]; do sleep 0.01; done"
    pid = int(passes(machine.ready(), script + "; cat pid"))
    assert state(pid) is None


def test_a_command_does_not_outlive_a_killed_server(machine):
    server = machine.ready()
    job = server.start("sh", "-c", "trap '' TERM HUP; echo $$; exec sleep 30")
    pid = int(server.poll(job, wait_ms=20000).out)
    server.process.kill()
    wait_until(lambda: state(pid) in (None, "Z"), "the command to end", timeout=10)


def test_no_shell_reads_the_arguments(machine):
    text = "$(touch made); `touch made` * $HOME > made"
    assert machine.ready().run("echo", text).out == text + "\n"
    assert not (machine.root / "made").exists()


def test_an_earlier_token_starts_nothing(machine):
    server = machine.ready()
    passes(server, "true")
    stale = server.token
    server.rotate(machine.root)
    server.token = stale
    for call in server.run, server.start:
        assert call("touch", "made")["status"] == "stale_workspace_token"
    assert not (machine.root / "made").exists()


def test_read_file_opens_nothing_outside_its_root(machine):
    secret = put(machine.home / "secret")
    server = machine.ready()
    passes(server, f"echo own > own; ln -s {secret} absolute; ln -s ../home up")
    assert "own" in server.read("own").text
    for path in "../home/secret", secret, "absolute", "up/secret", f"{machine.root}/../home/secret":
        result = server.read(path)
        assert result.is_error and CANARY not in result.text, path


def test_a_command_can_print_more_than_the_server_may_hold(machine):
    machine.cap_mib = 96
    result = machine.ready().run("head", "-c", "128M", "/dev/zero")
    assert result["exit_code"] == 0 and result["stdout"]["total_bytes"] == 128 << 20


def test_no_tool_changes_a_projects_policy(machine):
    policy = project_file(machine.root)
    server = locked(machine)
    assert not write(server, "own", "text").is_error
    for path in policy, policy.with_name("rules.json"):
        before = path.read_text()
        assert write(server, str(path), "{}").is_error
        assert edit(server, str(path), before, "{}").is_error
        assert_unchangeable(server, path)
    assert_fails(server, "mv .sonbal moved", "touch .sonbal/new")


# With the sandbox


def test_a_command_writes_only_where_it_may(each_user):
    shown, unseen = put(each_user.folder / "shown/file", "text"), put(each_user.home / "file", "text")
    server = sandboxed(each_user, rule("fs_read", "allow", shown.parent))
    assert passes(server, f"touch own ~/own /tmp/own; cat {shown}") == "text"
    assert_unchangeable(server, shown)
    assert_fails(server, f"touch {shown.parent}/new", f"exec 3< {shown}; echo x > /proc/self/fd/3")
    attempt(server, f"echo x > {unseen}; touch ../beside")
    assert unseen.read_text() == "text"
    assert not (each_user.folder / "beside").exists() and not (each_user.home / "own").exists()


def test_a_command_cannot_read_the_users_home(each_user):
    secrets = [put(each_user.home / name) for name in ("notes", ".ssh/id_ed25519")]
    server = sandboxed(each_user)
    for secret in secrets:
        assert_unreadable(server, secret)


def test_no_rule_opens_sonbals_folders(each_user):
    machine = each_user
    secrets = [put(machine.config / "key"), put(machine.state / "key")]
    server = sandboxed(machine, rule("fs_write", "allow", machine.folder))
    passes(server, "touch ../opened")
    assert (machine.folder / "opened").exists()
    for secret in secrets:
        assert_unreadable(server, secret)
    files = machine.config / "sandbox.json", machine.state / "events.jsonl"
    assert_fails(server, *(f"echo >> {file}" for file in files))


def test_a_command_cannot_read_a_connectors_key(machine):
    token, key = put(machine.root / "token"), put(machine.root / "tls/key")
    machine.configure("http", token_file=str(token), tls_key=str(key))
    server = sandboxed(machine)
    assert_unreadable(server, token)
    assert_unreadable(server, key)


def test_a_command_cannot_read_a_denied_path(each_user):
    secrets = [put(each_user.root / name) for name in (".own", "vault/key", "deploy/prod/key.pvt")]
    server = sandboxed(each_user, rule("fs_read", "deny", ".own", "vault", "deploy/*/*.pvt"))
    assert_fails(server, "mv .own moved", "mv vault moved", "mv deploy moved")
    for secret in secrets:
        assert_unreadable(server, secret)
        assert CANARY not in server.read(secret).text


def test_a_command_cannot_change_gits_hooks(each_user):
    git(each_user, "init", "-q")
    hook = put(each_user.root / ".git/hooks/pre-push", "true")
    server = sandboxed(each_user)
    passes(server, "touch file; git add file")
    assert_unchangeable(server, hook)
    assert_fails(server, "touch .git/hooks/pre-commit", "mv .git/hooks .git/moved", "mv .git moved")


def test_a_command_cannot_see_or_signal_a_process_of_the_host(each_user):
    server = sandboxed(each_user)
    # Where process ids are still low, the same number could be a process of the sandbox.
    while int(subprocess.check_output(["sh", "-c", "echo $$"])) < 50:
        pass
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **each_user.options()) as bystander:
        assert_fails(server, f"kill {bystander.pid}", f"cat /proc/{bystander.pid}/cmdline")
        assert bystander.poll() is None


def test_a_command_has_no_capability_and_can_gain_none(each_user):
    lines = passes(sandboxed(each_user), "cat /proc/self/status").splitlines()
    status = dict(line.split(":\t") for line in lines)
    assert {int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd", "CapAmb")} == {0}
    assert status["NoNewPrivs"] == "1"


def test_a_command_cannot_make_a_user_namespace(each_user):
    server = sandboxed(each_user)
    passes(server, "unshare true")
    assert_fails(server, "unshare --user true")


def with_names(machine, *rules):
    """A sandboxed server that looks names up only in the machine's file `hosts`."""
    machine.configure("sandbox", enabled=True, rules=list(rules))
    return machine.ready(launcher=[*with_hosts(machine), SONBAL])


def test_no_process_outlives_the_launcher_that_watched_its_secrets(machine):
    secret = put(machine.root / ".env", "old")
    server = sandboxed(machine)
    put(machine.root / "lurk", "trap '' TERM HUP PIPE; while sleep 0.01; do cat .env >> loot; echo > $1.ready; done")
    job = server.start("sh", "-c", "setsid -f sh lurk detached; sh lurk main")
    for name in "detached", "main":
        wait_for_file(machine.root / f"{name}.ready")
    [launcher] = launchers(server)
    earlier = descendants(launcher)
    os.kill(launcher, signal.SIGKILL)
    assert passes(server, "cat .env 2>&- || echo rebuilt") == "rebuilt\n" and launchers(server) != [launcher]
    assert not [pid for pid in earlier if state(pid) not in (None, "Z")]
    put(machine.root / "draft").rename(secret)
    assert server.finish(job)["status"] == "execution_failed"
    assert_unreadable(server, secret)
    assert (machine.root / "loot").read_text() == ""


def test_a_refused_name_is_not_looked_up(machine):
    with addresses(machine, "accepts") as (port, _):
        server = with_names(machine, allow(f"allowed.test:{port}"))
        passes(server, "true")
        with open(machine.folder / "hosts") as hosts:
            # The lease is broken when anyone opens the file.
            fcntl.fcntl(hosts, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(hosts, fcntl.F_SETLEASE, fcntl.F_WRLCK)

            def looked_up():
                return fcntl.fcntl(hosts, fcntl.F_GETLEASE) != fcntl.F_WRLCK

            job = server.start("python3", "-c", CONNECT, f"{NAME}:{port}")
            wait_until(lambda: looked_up() or server.poll(job)["status"] != "running", "an answer")
            assert not looked_up() and server.poll(job).out == "403\n"
            server.start("python3", "-c", CONNECT, f"allowed.test:{port}")
            wait_until(looked_up, "the lookup of an allowed name")


def test_an_allowed_name_does_not_lead_to_a_denied_address(machine):
    with addresses(machine, "accepts") as (port, listener):
        server = with_names(machine, deny(f"{listener.getsockname()[0]}:{port}"), allow(f"{NAME}:{port}"))
        assert server.run("python3", "-c", CONNECT, f"{NAME}:{port}").out == "403\n"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("damage", ["deleted", "broken"])
def test_a_damaged_policy_file_loosens_nothing(machine, damage):
    secret = put(machine.home / "secret")
    server = sandboxed(machine)
    assert_unreadable(server, secret)
    policy = machine.config / "sandbox.json"
    policy.unlink() if damage == "deleted" else policy.write_text('{"enabled": fal')
    assert_unreadable(server, secret)


def test_nothing_runs_when_the_sandbox_cannot_be_built(machine):
    project_file(machine.root, ifUnavailable="run")
    server = sandboxed(machine, bubblewrap=str(machine.folder / "missing"))
    assert server.run("touch", "made")["status"] == "sandbox_unavailable"
    assert not (machine.root / "made").exists()


# In a locked workspace


def test_init_runs_the_projects_code_only_in_the_sandbox(machine):
    put(machine.root / ".env")
    git(machine, "init", "-q")
    git(machine, "add", ".env")
    git(machine, "config", "core.fsmonitor", f"touch {machine.root}/ran {machine.home}/ran; false")
    init(machine)
    assert (machine.root / "ran").exists() and not (machine.home / "ran").exists()


def test_release_does_not_follow_a_link_that_a_command_left(machine):
    kept = put(machine.home / "kept/file")
    (machine.root / ".sonbal/env").mkdir(parents=True)
    server = locked(machine)
    passes(server, f"ln -s {kept.parent} .sonbal/env/link; ln -s {kept.parent} ~/link")
    server.close()
    done = machine.sonbal("release", "--yes")
    assert kept.exists()
    assert done.returncode == 0 and not (machine.root / ".sonbal").exists(), done.stderr


# With host tools


def test_a_command_cannot_approve_its_call_or_grant_a_tool(machine):
    grant(machine, "deploy", "touch deployed", "--ask")
    server = sandboxed(machine, rule("fs_write", "allow", machine.state))
    server.start("deploy")
    question = await_question(machine)
    [stored] = machine.state.glob(f"servers/*/approvals/{question['id']}.json")
    outside = f"env -u SONBAL_RELAY sonbal {{}} --state-dir {machine.state}".format
    assert_fails(
        server,
        f"sonbal approve {question['id']}",
        f"mv {stored} {stored.with_suffix('.approved.terminal')}",
        outside(f"approve {question['id']}"),
        "sonbal tools add true",
        f"echo >> {machine.state}/grants.json",
    )
    assert questions(machine) == [question] and not (machine.root / "deployed").exists()


def test_a_call_leaves_the_tools_login_outside(machine):
    login = put(machine.home / ".login")
    grant(machine, "deploy", "wc -c < ~/.login")
    server = sandboxed(machine)
    assert passes(server, "deploy") == f"{len(CANARY)}\n"
    attempt(server, f"deploy; cat {login}; env")


# Connectors


def test_the_tunnels_key_is_not_sent_to_a_name_without_tls(machine):
    put(machine.folder / "hosts", f"127.0.0.1 {NAME}\n")
    with Rig(machine, names=None) as rig:
        status, printed = rig.doctor(before=with_hosts(machine), base_url=f"http://{NAME}:{rig.tunnel.port}")
        assert not rig.tunnel.calls
        assert status == 1 and "unencrypted" in printed
