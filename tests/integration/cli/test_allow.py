"""`sonbal allow` opens and closes hosts, paths and ports in the user's own sandbox.json."""

import json
import socket
import subprocess

import pytest
from support.events import await_event
from support.machine import PREFIX, SONBAL
from support.origins import reserve_port
from support.project import locked
from support.sandbox import CANARY, put, rule


def allow(machine, *arguments):
    done = machine.sonbal("allow", *map(str, arguments))
    assert done.returncode == 0, done.stderr
    return done


def refused(machine, *arguments):
    """The message of an `allow` that must fail and leave the file as it was."""
    file = machine.config / "sandbox.json"
    before = file.read_bytes() if file.exists() else None
    done = machine.sonbal("allow", *map(str, arguments))
    assert done.returncode != 0, done.stdout
    assert (file.read_bytes() if file.exists() else None) == before
    return done.stderr


def settings(machine):
    return json.loads((machine.config / "sandbox.json").read_text(encoding="utf-8-sig"))


def test_a_path_opens_and_closes_for_a_running_server(machine):
    data = put(machine.folder / "data/file").parent
    server = locked(machine)
    reach = lambda: (server.sh(f"cat {data}/file; touch {data}/new").out, (data / "new").exists())
    assert reach() == ("", False)
    allow(machine, "--read", "../data/")
    assert reach() == (CANARY, False)
    allow(machine, "--write", data)
    assert reach() == (CANARY, True)
    (data / "new").unlink()
    allow(machine, "--write", data, "--remove")
    allow(machine, "--remove", "--read", data)
    assert reach() == ("", False)
    assert settings(machine) == {"enabled": False}


def is_open(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_a_port_is_open_or_closed_by_the_time_that_allow_returns(machine):
    server = locked(machine)
    server.start("sleep", "100")
    with reserve_port() as holder:
        port = holder.getsockname()[1]
        for _ in range(3):
            assert allow(machine, "--port", port).stderr == "" and is_open(port)
            assert "already" in allow(machine, "--port", port).stdout
            assert allow(machine, "--port", port, "--remove").stderr == "" and not is_open(port)


def test_allow_says_so_if_a_server_does_not_confirm(machine):
    (machine.state / "servers/mute").mkdir(parents=True)
    with socket.create_server(str(machine.state / "servers/mute/control"), family=socket.AF_UNIX) as mute:
        mute.settimeout(20)
        with subprocess.Popen([SONBAL, "allow", "example.org"], **machine.options(stderr=subprocess.PIPE)) as process:
            with mute.accept()[0] as caller:
                assert b"reload" in caller.recv(100)
            assert b"1 running server(s) did not confirm" in process.stderr.read()
    assert process.returncode == 0


def test_a_port_that_cannot_be_published_is_refused(unprivileged):
    with socket.create_server(("127.0.0.1", 0)) as rival:
        assert "stop the program that holds it" in refused(unprivileged, "--port", rival.getsockname()[1])
    with open("/proc/sys/net/ipv4/ip_unprivileged_port_start") as lowest:
        if int(lowest.read()) > 80:
            assert "only root may use" in refused(unprivileged, "--port", 80)


def test_each_thing_is_written_once_and_for_its_own_scope(machine):
    machine.configure("sandbox", enabled=True, publishPorts=[7000])
    for arguments in ["Example.ORG."], ["example.org"], ["*.example.net:22"], ["--port", "3000"]:
        allow(machine, *arguments)
    allow(machine, "--global", "example.com")
    own = {"rules": [rule("sandbox_network", "allow", "example.org", "*.example.net:22")], "publishPorts": [7000, 3000]}
    assert settings(machine)["workspaces"] == {str(machine.root): own}
    assert settings(machine)["rules"] == [rule("sandbox_network", "allow", "example.com")]
    assert "general settings" in refused(machine, "--remove", "example.com")
    allow(machine, "--remove", "--global", "example.com")
    assert "rules" not in settings(machine)
    await_event(machine, "access_added", access="3000", root=str(machine.root))
    await_event(machine, "access_removed", access="example.com")


@pytest.mark.parametrize(
    "text",
    [
        '{"enabled":true,"other":{"x":1.10,"y":"\\u00e9"}}',
        '\ufeff{\r\n\t"enabled" : true,\r\n\t"rules": [\r\n\t\t{"capability": "sandbox_network", "effect": "allow",\r\n'
        '\t\t "match": ["a.example", "b.example"]}\r\n\t],\r\n\t"z": 1e2\r\n}\r\n\r\n',
    ],
)
def test_the_rest_of_the_file_keeps_every_byte_and_its_link_and_mode(machine, text):
    real = machine.home / "dotfiles/sandbox.json"
    put(real).write_bytes(text.encode())
    real.chmod(0o640)
    (machine.config / "sandbox.json").symlink_to(real)
    changes = [["c.example"], ["c.example", "--global"], ["--port", "3000"], ["--read", "/srv", "--global"]]
    for arguments in changes:
        allow(machine, *arguments)
    assert real.read_bytes().count(b"\n") == real.read_bytes().count(b"\r\n")
    assert settings(machine)["workspaces"][str(machine.root)]["publishPorts"] == [3000]
    for arguments in changes:
        allow(machine, *arguments, "--remove")
    assert real.read_bytes() == text.encode()
    assert real.stat().st_mode & 0o777 == 0o640


def test_edits_at_the_same_time_all_last(machine):
    hosts = {f"host{number}.example" for number in range(6)}
    options = machine.options(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    assert {each.wait() for each in [subprocess.Popen([SONBAL, "allow", host], **options) for host in hosts]} == {0}
    assert set(settings(machine)["workspaces"][str(machine.root)]["rules"][0]["match"]) == hosts


def test_a_path_that_holds_logins_is_refused(machine):
    put(machine.home / ".cargo/credentials.toml")
    put(machine.home / "dotfiles/aws/credentials")
    put(machine.folder / "backup/.ssh/id_ed25519")
    (machine.home / ".aws").symlink_to("dotfiles/aws")
    (machine.folder / "harmless").symlink_to(machine.home / ".ssh")
    for path in "~", "~/.ssh/id_rsa", "~/.config", "~/.cargo", "~/dotfiles", "../harmless", "../backup", "..":
        assert "logins" in refused(machine, "--read", path), path
    allow(machine, "--read", "~/.cargo/bin")


def test_what_no_rule_may_open_is_refused(machine):
    for arguments, cause in [
        (["--read", "/"], "for itself"),
        (["--read", "/proc/1"], "for itself"),
        (["--write", "/usr"], "system folder"),
        (["--read", machine.state / "servers"], "always hidden"),
        (["--write", ".git/hooks"], ".git"),
        (["--read", "/srv/*"], "wildcard"),
        (["--read", "src"], "in the project"),
        (["*"], "wildcard"),
        (["https://example.org/"], "example.org"),
        (["3000"], "--port N"),
        (["../data"], "--read or --write"),
        (["--port", "70000"], "65535"),
        (["example.org", "--port", "80"], "exactly one"),
        ([], "exactly one"),
        (["example.org", "--cwd", machine.home], "--global"),
    ]:
        assert cause in refused(machine, *arguments), arguments


def test_writing_to_what_runs_outside_the_sandbox_is_refused(machine):
    (machine.home / ".zshrc").symlink_to(put(machine.home / "dotfiles/zshrc"))
    for path in "~/.bashrc", "~/dotfiles", "~/.config/autostart/x.desktop", PREFIX / "bin", PREFIX / "lib":
        assert "runs outside the sandbox" in refused(machine, "--write", path), path
    allow(machine, "--read", "~/dotfiles")
    allow(machine, "--write", "~/.config/app")


def test_a_link_that_commands_can_change_is_refused(machine):
    (machine.root / "docs").symlink_to(put(machine.folder / "private/diary").parent)
    assert str(machine.folder / "private") in refused(machine, "--read", "docs")


def test_an_allow_never_lifts_a_deny_rule(machine):
    denials = [rule("sandbox_network", "deny", "admin.example.org"), rule("fs_write", "deny", "/srv/data")]
    machine.configure("sandbox", enabled=True, rules=denials)
    for arguments in ["admin.example.org:22"], ["*.example.org"], ["--write", "/srv/data/x"]:
        assert "sandbox.json:" in refused(machine, *arguments)
    allow(machine, "--global", "*.example.org")
    assert settings(machine)["rules"][:2] == denials


def test_a_bad_file_is_left_alone(machine):
    for text in '{"enabled": true,', '{"enabled": true, "workspaces": []}':
        put(machine.config / "sandbox.json", text)
        assert "sandbox.json" in refused(machine, "example.org")
        assert "sandbox.json" in refused(machine, "example.org", "--remove")


def test_a_command_cannot_allow_anything(machine):
    result = locked(machine).sh("sonbal allow example.org")
    assert "only the user" in result.text
    assert not (machine.config / "sandbox.json").exists()
