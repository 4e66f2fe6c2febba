"""What a user stored with the released commit opens whole in this build."""

import json
import shutil
import socket
import subprocess

import pytest
from support.events import events
from support.host_tools import answered, assert_refused, granted, install, succeeds
from support.machine import SONBAL
from support.mcp import Client
from support.origins import REMOTE, Origin, allow
from support.processes import wait_until
from support.project import command, output_of, write
from support.released import FOLDER, build_release
from support.sandbox import CANARY, git, passes, put, rule
from support.web import endpoint_of, is_pong


@pytest.fixture(scope="module")
def release():
    return build_release()


@pytest.fixture
def origin(tmp_path):
    with Origin(tmp_path / "origin", REMOTE) as origin:
        yield origin


class Peer(Client):
    """A client of the release's example connector."""

    def __init__(self, stream):
        super().__init__()
        self.stream = stream

    def send(self, message):
        self.stream.write(json.dumps(message).encode() + b"\n")
        self.stream.flush()

    def receive(self):
        return json.loads(self.stream.readline())


def write_settings(machine, origin):
    """Uses the keys that the release's manual describes."""
    machine.configure(
        "sonbal",
        max_work_slots=7,
        allowed_roots=[str(machine.root)],
        path=["/usr/bin", "/bin"],
        environment={"GREETING": "hello", "CACHE": "~/.cache/tool"},
        pass_environment=["PASSED"],
        event_log=True,
        host_tools={"auto_approve": True, "gh": False, "gh_pr_checkout": False, "approval_timeout_ms": 60000},
    )
    machine.configure(
        "sandbox",
        enabled=True,
        networkAccess="DEFAULT_BLOCKED",
        mcpSandboxing=True,
        ifUnavailable="refuse",
        rules=[rule("fs_read", "allow", "~/shown"), rule("fs_read", "deny", "*.pem")],
        workspaces={str(machine.root): {"rules": [allow(origin.target)]}},
    )
    machine.configure(
        "http",
        host="127.0.0.1",
        port=0,
        allowed_ips=["127.0.0.0/8"],
        allowed_hosts=["box.test"],
        allowed_origins=["https://app.test"],
        max_connections=64,
        read_timeout_ms=20000,
        idle_timeout_ms=60000,
    )


def lost_rules(old, new):
    """The built-in names of secrets have grown, and stand in for the dotenv files that init listed."""
    return [each for each in json.loads(old)["rules"] if each not in json.loads(new)["rules"]
            and each["rule"] != "files.never_opened" and not str(each["value"]).endswith(("/.env", "/.env.local"))]


def use_the_project(machine, program, origin):
    """Checks the effect of the settings, the project's two files and the grants."""
    server = machine.serve("run", launcher=[program])
    server.initialize()
    assert server.call("ping")["slots"]["total"] == 7
    assert output_of(server, "sh show.sh") == f"hello {machine.home}/.cache/tool passed shown hello"
    assert command(server, "cat .env key.pem").out == ""
    assert command(server, "perl -v")["status"] == "command_refused"
    assert command(server, "sh -c true")["status"] == "command_refused"
    assert write(server, "notes.xyz", "text")["status"] == "path_refused"
    assert write(server, "notes.txt", "x" * 101)["status"] == "file_too_large"
    assert output_of(server, "deploy plan") == "deployed [masked]\n"
    assert_refused(command(server, "deploy destroy"), "deny pattern")
    assert output_of(server, "cloud list") == "listed\n"
    return server


def use_the_connectors(machine, rig, program, plugin):
    """Makes a call through each connector, and returns the HTTP token."""
    rig.tunnel.calls.clear()
    connectors = "--http", "--connector", plugin, "--connector", "openai"
    server = machine.serve(*connectors, "--credential-file", rig.key_file, launcher=[program])
    endpoint = endpoint_of(machine, server)
    assert is_pong(endpoint.ask({"Host": "box.test", "Origin": "https://app.test"}))
    rig.ping()
    assert rig.tunnel.seen("poll")[0].query == {"limit": "5", "timeout_ms": "1000"}
    wait_until(lambda: "mcp.sock" in server.log, "the plugin's socket")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(machine.state / "mcp.sock"))
        with connection.makefile("rwb") as stream:
            peer = Peer(stream)
            assert peer.call("rotate_workspace_token", root="/usr")["status"] == "root_not_allowed"
            peer.rotate(machine.root)
            assert passes(peer, "echo through the plugin") == "through the plugin\n"
    server.close()
    return endpoint.token


# The time that the release takes to build, in the fixture, does not count.
@pytest.mark.timeout(120, func_only=True)
def test_all_that_the_release_stored_is_used_by_this_build(release, machine, rig, origin):
    old = release / "bin/sonbal"

    def run_old(*arguments):
        done = subprocess.run([old, *arguments], **machine.options(capture_output=True, text=True, input=""))
        assert done.returncode == 0, done.stderr
        return done.stdout

    # The stand-in would refuse the release for announcing an earlier version of the protocol.
    rig.tunnel.record = rig.tunnel.calls.append
    machine.environment.update(PASSED="passed", DEPLOY_KEY=CANARY)
    write_settings(machine, origin)
    rig.configure(organization_id="org-released", poll_limit=5, poll_timeout_ms=1000)
    put(machine.home / "shown", "shown")
    put(machine.root / "show.sh", f'printf "%s " $GREETING $CACHE $PASSED $(cat ~/shown); curl -sS {origin.url}/hello')
    for name in ".env", "key.pem":
        put(machine.root / name)
    git(machine, "init", "-q")
    run_old("init", "--no-install")
    rules_file = machine.root / ".sonbal/rules.json"
    rules = json.loads(rules_file.read_text())
    rules["commands"]["allowed"] += ["sh", "deploy", "cloud"]
    rules.update(files={"allowed_extensions": [".txt"]}, limits={"max_write_bytes": 100}, tools=["deploy"])
    rules_file.write_text(json.dumps(rules))
    install(machine, "deploy", 'echo deployed "$DEPLOY_KEY"')
    install(machine, "cloud", "echo listed")
    flags = "--ask --allow ^plan --deny ^destroy --timeout-ms 90000 --pass-env DEPLOY_KEY"
    run_old("tools", "add", "deploy", *flags.split())
    run_old("tools", "add", "cloud", "--global")
    plugin = machine.folder / "unix.so"
    example = shutil.copy(FOLDER / "source/sdk/examples/unix.c", machine.folder)
    compile_it = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{release}/include", "-o", plugin, example]
    subprocess.run(compile_it, check=True)

    use_the_project(machine, old, origin).close()
    run_old("exec", "--", "sh", "-c", "mkdir ~/.cache; echo kept > ~/.cache/note")
    token = use_the_connectors(machine, rig, old, plugin)
    old_grants = json.loads(run_old("tools", "list", "--json"))
    old_rules, old_log, old_events = run_old("rules", "--json"), run_old("log"), events(machine)
    assert {"execution", "refusal", "host_call"} <= {each["event"] for each in old_events}
    stored = [*machine.config.glob("*.json"), *rules_file.parent.glob("*.json")]
    stored += [machine.state / "grants.json", machine.state / "http-token"]
    contents = [path.read_bytes() for path in stored]

    assert succeeds(machine, "log") == old_log
    assert lost_rules(old_rules, succeeds(machine, "rules", "--json")) == []
    grants = granted(machine)
    assert [each["name"] for each in old_grants] == list(grants) and len(grants) == 2
    assert all(each.items() <= grants[each["name"]].items() for each in old_grants)
    server = use_the_project(machine, SONBAL, origin)
    assert answered(machine, server, "approve", "deploy", "apply")[1]["exit_code"] == 0
    assert "warning" not in server.log, server.log
    server.close()
    assert succeeds(machine, "exec", "--", "sh", "-c", "cat ~/.cache/note") == "kept\n"
    assert use_the_connectors(machine, rig, SONBAL, plugin) == token
    succeeds(machine, "connectors", "check", plugin)
    assert events(machine)[: len(old_events)] == old_events and len(events(machine)) > len(old_events)
    assert [path.read_bytes() for path in stored] == contents
