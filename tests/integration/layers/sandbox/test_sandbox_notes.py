"""A failed command's notes state what Sonbal has checked, whatever words the command used."""

import shlex
import socket
import subprocess

import pytest
from support.machine import SONBAL
from support.origins import Origin, allow, reserve_port
from support.sandbox import git, passes, put, rule, sandboxed


def notes(result):
    assert result.get("exit_code") != 0, result.text
    return [note for note in result.get("notes", []) if note.startswith("Sandbox: ")]


def note(machine, result, *words):
    """The one note, which must name the settings file."""
    assert len(notes(result)) == 1, result.text
    (only,) = notes(result)
    for word in (*words, machine.config / "sandbox.json"):
        assert str(word) in only, only
    assert only in result.text
    return only


def follow(machine, text):
    """Runs the `sonbal allow` line that ends a note."""
    words = shlex.split(text[text.rindex("sonbal allow") :])
    subprocess.run([SONBAL, *words[1:]], check=True, **machine.options(capture_output=True))


def commit(machine):
    git(machine, "init", "-q")
    git(machine, "commit", "-q", "--allow-empty", "-m", "Start")


@pytest.mark.parametrize("url", ["{}", "file://{}", "../remote one.git"])
def test_pushing_to_a_hidden_local_remote_names_it(machine, url):
    remote = machine.root.parent / "remote one.git"
    commit(machine)
    git(machine, "init", "-q", "--bare", remote)
    git(machine, "remote", "add", "origin", url.format(remote))
    result = sandboxed(machine).run("git", "push", "origin", "HEAD")
    note(machine, result, f"{remote} is a repository that exists on the host", "--git")


@pytest.mark.parametrize(
    "script",
    ["cat {}", "cat '{}' 2>/dev/null", "cat ~/notes/plan.txt", "sh read.sh", "sh read.sh 2>&1"],
)
def test_a_file_that_only_the_host_has_is_named_in_any_language(machine, script):
    path = put(machine.home / "notes/plan.txt", "plan")
    put(machine.root / "read.sh", f'cat {path} 2>/dev/null || {{ echo "Fehler: „{path}“ fehlt." >&2; exit 1; }}')
    server = sandboxed(machine)
    follow(machine, note(machine, server.sh(script.format(path)), f"{path} exists on the host"))
    assert passes(server, script.format(path)) == "plan"


@pytest.mark.parametrize("script", ["echo > {}/new", "touch {}/new 2>/dev/null", "mkdir -p {}/a/b", "sh make.sh"])
def test_a_write_to_a_read_only_folder_gets_the_line_that_opens_it(machine, script):
    folder = put(machine.folder / "data/old").parent
    put(machine.root / "make.sh", f"touch {folder}/new 2>/dev/null || {{ echo échec: {folder}/new; exit 1; }}")
    server = sandboxed(machine, rule("fs_read", "allow", folder))
    follow(machine, note(machine, server.sh(script.format(folder)), f"{folder} is read-only"))
    passes(server, script.format(folder))


def test_a_write_to_an_absent_folder_names_the_folder(machine):
    folder = put(machine.folder / "data/old").parent
    note(machine, sandboxed(machine).sh(f"echo > {folder}/new"), f"{folder} exists on the host", "--write")


def test_a_failure_that_would_be_the_same_outside_has_no_note(machine):
    commit(machine)
    folder = put(machine.home / "notes/plan.txt").parent
    server = sandboxed(machine)
    for script in [
        "cat missing",
        f"cat {folder}/missing /etc/missing /usr/share/missing",
        "no-such-program",
        "/usr/bin/no-such-program",
        "python3 -c 'import json; json.loads(1)'",
        "git log no-such-branch",
        "ls .git/HEAD /etc/hosts /dev/null /proc/self/fd > /dev/null; echo GET /api/users; false",
        "echo 'Read-only file system. Connection refused. Network is unreachable. sudo: docker.sock'; false",
    ]:
        assert notes(server.sh(script)) == [], script
    for program in "no-such-program", "/opt/no-such-program", f"{folder}/no-such-program":
        result = server.run(program)
        assert result["status"] == "launch_failed" and notes(result) == []
    assert "Sandbox: " not in server.sh(f"echo {folder}/plan.txt 2>&1 | cat; touch /usr/new 2>&-; true").text


@pytest.mark.parametrize(
    "call, words",
    [
        ("open('../data/new', 'w')", "data is read-only"),
        ("os.rename('../data/old', '../data/other')", "data is read-only"),
        ("open('config/.env', 'a')", ".env is hidden"),
        ("os.rename('config', 'moved')", "config holds a protected path"),
    ],
)
@pytest.mark.parametrize("status", [0, 1])
def test_a_refused_write_is_named_although_the_program_says_nothing(machine, call, words, status):
    folder = put(machine.folder / "data/old").parent
    put(machine.root / "config/.env")
    put(machine.root / "save.py", f"import os\ntry: {call}\nexcept OSError: print('Fehler'); exit({status})")
    result = sandboxed(machine, rule("fs_read", "allow", folder)).run("python3", "save.py")
    assert (result["exit_code"], result.out) == (status, "Fehler\n")
    assert [words in each for each in result["notes"]] == [True], result.text


@pytest.mark.parametrize(
    "script, words",
    [("git push origin HEAD 2>&1 | tail", "is a repository"), (". ./.env; echo started", "is hidden")],
)
def test_a_failure_that_a_pipe_or_a_later_command_hides_has_its_note(machine, script, words):
    commit(machine)
    git(machine, "init", "-q", "--bare", machine.folder / "remote.git")
    git(machine, "remote", "add", "origin", machine.folder / "remote.git")
    put(machine.root / ".env")
    result = sandboxed(machine).run("bash", "-c", script)
    assert result["exit_code"] == 0 and words in " ".join(result["notes"])


def test_a_program_that_only_the_host_has_is_named(machine):
    tool = put(machine.home / "tools/bin/formatter", "#!/bin/sh\n")
    tool.chmod(0o755)
    machine.environment["PATH"] = f"{tool.parent}:{machine.environment['PATH']}"
    put(machine.root / "build.sh", "formatter")
    server = sandboxed(machine)
    note(machine, server.run(str(tool)), f"{tool} exists on the host")
    for result in server.run("formatter"), server.run("sh", "build.sh"):
        text = note(machine, result, f"{tool} is installed on the host")
    follow(machine, text)
    note(machine, server.run("formatter"), f"{tool} is on the user's PATH, but not on the sandbox's")


def test_a_closed_port_is_blamed_on_the_sandbox_only_if_the_host_serves_it(machine, tmp_path):
    with reserve_port() as starting, reserve_port() as published, Origin(tmp_path / "db", "127.0.0.1") as host:
        ports = [each.getsockname()[1] for each in (starting, published)]
        server = sandboxed(machine, workspaces={str(machine.root): {"publishPorts": ports[1:]}})
        server.start("sleep", "600")
        for port in ports:
            result = server.run("curl", "-sS", f"localhost:{port}")
            assert result["exit_code"] == 7 and "notes" not in result
        script = f"curl -s localhost:{host.port}/hello"
        follow(machine, note(machine, server.sh(script), f"localhost:{host.port} refused a connection"))
        assert passes(server, script) == "hello"


@pytest.mark.parametrize("script", ["rm -rf .git", "rm -rf .git 2>/dev/null", "rm -rf .[!.]*"])
def test_removing_a_repository_says_that_its_history_is_gone(machine, script):
    commit(machine)
    found = notes(sandboxed(machine).sh(script))
    assert not (machine.root / ".git/objects").exists()
    assert f"{machine.root}/.git has lost its objects, so the repository's history is gone" in found[0]


def test_a_protected_path_is_named_with_its_rule(machine):
    commit(machine)
    put(machine.root / "ci/jobs.yml")
    put(machine.root / "private/key")
    server = sandboxed(machine, rule("fs_write", "deny", "ci/jobs.yml"), rule("fs_read", "deny", "private"))
    note(machine, server.sh("echo > ci/jobs.yml"), "ci/jobs.yml is protected", "The deny rule at")
    note(machine, server.sh("mv ci moved"), "ci holds a protected path")
    note(machine, server.sh("touch ci/a; ln ci/a b"), "ci/a is in a folder that holds", "`mv` or `cp`")
    assert "history" not in note(machine, server.sh("touch .git/hooks/new"), ".git/hooks is protected")
    for name in "key", "missing":
        note(machine, server.sh(f"cat private/{name}"), "private is hidden", "The deny rule at")


def test_a_note_does_not_tell_which_logins_the_host_has(machine):
    put(machine.home / ".ssh/present")
    server = sandboxed(machine)
    present, missing = (note(machine, server.sh(f"cat ~/.ssh/{name}")) for name in ("present", "missing"))
    assert present.replace("present", "missing") == missing and "sonbal allow" not in present


def test_a_socket_of_the_host_is_named(machine):
    with socket.socket(socket.AF_UNIX) as listener:
        path = machine.folder / "service.sock"
        listener.bind(str(path))
        listener.listen()
        result = sandboxed(machine).run("curl", "-s", "--unix-socket", str(path), "http://service/")
    note(machine, result, f"{path} exists on the host", "--write")


def test_what_no_rule_opens_is_said_of_the_program_that_ran(unprivileged, tmp_path):
    with Origin(tmp_path / "site", "127.0.0.1") as origin:
        server = sandboxed(unprivileged, allow(f"git.localhost:{origin.port}"))
        note(unprivileged, server.run("unshare", "--user", "true"), "--no-sandbox")
        note(unprivileged, server.sh("su -c true </dev/null"), "su is a set-user-ID program")
        result = server.sh(f"no_proxy= git ls-remote http://git.localhost:{origin.port}/private.git")
        note(unprivileged, result, f"reached git.localhost:{origin.port}, but without the user's keys")


@pytest.mark.parametrize("url", ["https://git.test/app.git", "git@git.test:app.git"])
def test_a_push_that_is_refused_its_host_names_the_grant_for_git(machine, url):
    git(machine, "init", "-q")
    git(machine, "commit", "-q", "--allow-empty", "-m", "Start")
    git(machine, "remote", "add", "origin", url)
    result = sandboxed(machine).sh("git push origin HEAD")
    follow(machine, note(machine, result, "sonbal allow --git origin"))
    assert "git remote origin" in machine.sonbal("status").stdout


def test_the_grant_for_git_names_the_remote_that_was_meant(machine):
    git(machine, "init", "-q")
    git(machine, "commit", "-q", "--allow-empty", "-m", "Start")
    for name, url in ("origin", "git.test/app"), ("fork", "git.test/mine"), ("backup", "other.test/app"):
        git(machine, "remote", "add", name, f"https://{url}.git")
    git(machine, "config", "remote.pushDefault", "backup")
    server = sandboxed(machine)
    for line, name in ("push -u fork HEAD", "fork"), ("-c push.default=current push", "backup"), ("fetch", "origin"):
        note(machine, server.sh(f"git {line}"), f"sonbal allow --git {name} ")


def test_a_refused_connection_gives_the_settings_file(machine):
    result = sandboxed(machine).run("bash", "-c", "echo > /dev/tcp/db.test/5432")
    assert result["network_denied"] == ["db.test:5432"] and notes(result) == []
    assert str(machine.config / "sandbox.json") in " ".join(result["notes"])


def test_odd_output_is_harmless(machine):
    script = r"""import sys
sys.stdout.buffer.write(b"/" * 5000 + b"\n../" * 900 + b"\0\xff'\xe2\x80 // . .. ~/ :" + b" a/b%d" * 9)
sys.stderr.write(" ".join(f"/usr/{n}: EROFS" for n in range(900)))
sys.exit(1)"""
    result = sandboxed(machine).run("python3", "-c", script, "", "-c", "")
    assert result["exit_code"] == 1 and len(notes(result)) <= 4


@pytest.mark.parametrize("script", ["cat .env", ". ./.env", "cp api/key.pem copy 2>/dev/null"])
def test_a_hidden_secret_is_named_and_a_missing_one_is_not(machine, script):
    put(machine.root / ".env")
    put(machine.root / "api/key.pem")
    server = sandboxed(machine)
    note(machine, server.sh(script), " is hidden", "secrets.show")
    assert notes(server.sh("cat .env.local")) == []
