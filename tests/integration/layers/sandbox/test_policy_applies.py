"""A denial in sandbox.json is enforced, or the file is refused."""

import json

import pytest
from support.origins import REMOTE, Origin, allow, deny, reserve_port
from support.processes import gate, wait_for_file, wait_until
from support.sandbox import CANARY, passes, project_file, put, rule, sandboxed

HIDE = [rule("fs_read", "deny", "notes.txt")]


def complaints(machine, files):
    """What one server says to a command under each of the files, or None if the command ran."""
    machine.configure("sandbox", enabled=False)
    server = machine.ready()
    for settings in files:
        machine.configure("sandbox", **{"enabled": False, **settings})
        assert server.run("true")["exit_code"] == 0
        ping = server.call("ping")
        yield ping.text if ping["sandbox"] == "error" else None


def test_a_key_close_to_a_known_one_is_an_error(machine):
    meant = {
        "rule": "rules",
        "Rules": "rules",
        "ruels": "rules",
        "rules ": "rules",
        "enable": "enabled",
        "network_access": "networkAccess",
        "netwrokAcess": "networkAccess",
        "network": "networkAccess",
        "workspace": "workspaces",
        "mcpSandbox": "mcpSandboxing",
        "publish-port": "publishPorts",
    }
    for key, said in zip(meant, complaints(machine, [{key: 1} for key in meant])):
        assert said and f'write "{meant[key]}"' in said, key


def test_rules_under_another_key_are_an_error(machine):
    files = [{"deny": HIDE}, {"permissions": HIDE[0]}, {"sandbox": {"rules": HIDE}}, HIDE[0]]
    for said in complaints(machine, files):
        assert said and "would be ignored" in said


def test_unrelated_keys_are_ignored(machine):
    keys = ["$schema", "comment", "//", "version", "files", "type", "description", "networkPolicy"]
    assert list(complaints(machine, [dict.fromkeys(keys, "text")])) == [None]


@pytest.mark.parametrize(
    "settings", [{"rule": HIDE}, {"rules": [rule("fs_read", "deny", "{notes,other}.txt")]}]
)
def test_no_command_runs_under_a_mistyped_project_file(machine, settings):
    put(machine.root / "notes.txt")
    project_file(machine.root, **settings)
    done = machine.sonbal("exec", "cat", "notes.txt")
    assert done.returncode != 0 and done.stdout == "" and "sandbox.json:1" in done.stderr


MISLEADING = {
    "braces": ["a/{k,j}.txt", "*.{pem,key}", "key{1..3}"],
    "extended globs": ["!public.txt", "keys/!(public)", "@(a).txt"],
    "regular expression": ["^secret", r".*\.pem", "key$", "(a|b).txt", "keys/.+", ".*secret.*"],
    "backslash": [r"keys\prod", r"my\ file"],
    "control": ["keys\token", "key\n"],
    "variables": ["/home/$USER/x", "a/${stage}.txt", "a/$(whoami)", "%APPDATA%/x", "k-$ENV.json"],
    "URL": ["file:///srv/x", "https://example.org", "C:/keys"],
    "brackets": ["key[0-9].pem", "[Ss]ecret/a", "key[12].pem", "[!a]b", "k[[:digit:]]", "a/[kj].txt", "[12].pem"],
    "several": [".env, .npmrc", "*.pem,*.key", ".env,.env.local"],
    "quotes": ["'my file'", "\u201ckey\u201d"],
    "invisible": ["my\u00a0key", "\u200bkey"],
    "top of the machine": ["/.env", "/*.pem"],
}
REAL = [
    "pages/[id].tsx",
    "app/[user-id]/[[...slug]]/page.tsx",
    "app/(admin)/@modal/(.)photo/+page.ts",
    "routes/users.$userId.tsx",
    "routes/$.tsx",
    "{{cookiecutter.name}}/x",
    "Outer$Inner.class",
    "Smith, John (1).txt",
    "c++/a~",
    "r%C3%A9sum%C3%A9",
    "file[1].txt",
]


def test_a_deny_pattern_in_a_syntax_that_is_not_understood_is_an_error(machine):
    cases = [(cause, pattern) for cause, patterns in MISLEADING.items() for pattern in patterns]
    files = [{"rules": [rule("fs_write", "deny", pattern)]} for _, pattern in cases]
    for (cause, pattern), said in zip(cases, complaints(machine, files)):
        assert said and cause in said, pattern


def test_a_list_of_denials_under_a_key_of_its_own_is_an_error(machine):
    for said in complaints(machine, [{"deny": [".env"]}, {"denyRead": ["keys"]}]):
        assert said and 'list them in "rules"' in said


def test_a_denied_host_or_a_workspace_that_is_a_pattern_is_an_error(machine):
    hosts = ["https://a.example", "a.example/x", "10.0.0.0/8", "{a,b}.example", "0.0.0.0", "*"]
    files = [{"rules": [deny(host)]} for host in hosts]
    files += [{"workspaces": {key: {"rules": HIDE}}} for key in ("~/src/*", "/home/$USER/a")]
    assert all(complaints(machine, files))


def test_real_names_with_odd_characters_are_hidden(machine):
    names = [*REAL, "a{b,c}", "key7.pem", "open"]
    for name in names:
        put(machine.root / name)
    server = sandboxed(machine, rule("fs_read", "deny", *REAL, "a?b,c}", "key[0-9].*"))
    assert server.run("cat", *names).out == CANARY


def test_a_deny_covers_a_name_however_its_accents_are_stored(machine):
    denied = {
        "cl\u00e9": "cle\u0301",
        "ne\u0301e/key": "n\u00e9e/key",
        "\u00fcber*": "u\u0308ber.txt",
        "r?sum?": "r\u00e9sume\u0301",
        "a?b": "a\u00a0b",
    }
    names = [*denied.values(), "cle", "cl\u00e8"]
    for name in names:
        put(machine.root / name)
    server = sandboxed(machine, rule("fs_read", "deny", *denied))
    assert server.run("cat", *names).out == CANARY * 2


@pytest.fixture
def local(tmp_path):
    with Origin(tmp_path / "local", "127.0.0.1") as origin:
        yield origin


@pytest.fixture
def remote(tmp_path):
    with Origin(tmp_path / "remote", REMOTE) as origin:
        yield origin


def fetch(server, target, *options):
    return server.run("curl", "-sSf", *options, f"http://{target}/hello")


@pytest.mark.parametrize("mode", ["DEFAULT_BLOCKED", "COMMON_DEPENDENCIES", "DEFAULT_ALLOWED"])
def test_a_deny_holds_in_every_mode_on_every_port(machine, remote, mode):
    server = sandboxed(machine, deny(REMOTE), allow(remote.target), networkAccess=mode)
    assert fetch(server, remote.target)["network_denied"] == [remote.target]
    assert fetch(server, remote.target, "--noproxy", "*")["exit_code"] == 7
    assert remote.requests == []


def test_default_allowed_with_a_deny_still_reaches_all_else(machine, local, remote):
    project_file(machine.root, rules=[deny("up.localhost")])
    server = sandboxed(machine, networkAccess="DEFAULT_ALLOWED")
    for target in remote.target, local.target, f"localhost:{local.port}":
        assert fetch(server, target).out == "hello", target
    assert "network_denied" in fetch(server, f"up.localhost:{local.port}")
    assert json.loads(machine.sonbal("status", "--json").stdout)["network_filtered"] is True


@pytest.mark.parametrize("denied", ["localhost", "127.0.0.1"])
def test_denying_the_hosts_loopback_leaves_the_sandboxs_own(machine, local, denied):
    server = sandboxed(machine, deny(denied), networkAccess="DEFAULT_ALLOWED")
    for host in "localhost", "a.localhost", "127.0.0.1", "0.0.0.0":
        assert fetch(server, f"{host}:{local.port}")["exit_code"] == 22, host
    assert local.requests == []
    put(machine.root / "hello", "inside")
    with reserve_port() as holder:
        port = holder.getsockname()[1]
        server.start("python3", "-m", "http.server", "--bind", "127.0.0.1", str(port))
        wait_until(lambda: fetch(server, f"localhost:{port}").out == "inside", "the job's server")


def test_a_job_on_the_hosts_network_ends_when_a_deny_is_added(machine):
    server = sandboxed(machine, networkAccess="DEFAULT_ALLOWED")
    job = server.start("sh", "-c", f"echo > ready; {gate('never')}")
    wait_for_file(machine.root / "ready")
    project_file(machine.root, rules=[deny("up.localhost")])
    assert server.finish(job)["status"] == "cancelled"
    assert passes(server, 'echo "$http_proxy"').startswith("http://127.0.0.1:")
