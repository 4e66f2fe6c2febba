"""`sonbal init`: what it detects, writes, keeps, offers and installs."""

import fcntl
import json
import os
import re
import signal
import subprocess

import pytest

from support.machine import SONBAL, SOURCE
from support.processes import wait_for_file, with_marker
from support.project import (
    command,
    init,
    on_terminal,
    output_of,
    populate,
    report,
    serving,
    write,
)
from support.sandbox import CANARY, git, listing, put, rule


def program(path, script):
    put(path, f"#!/bin/sh\n{script}\n").chmod(0o755)


def global_settings(machine):
    return json.loads((machine.config / "sandbox.json").read_text())


@pytest.mark.parametrize(
    "files, kind, programs",
    [
        (["README.md", "Makefile"], "generic", []),
        (["app.py"], "Python", ["pytest"]),
        (["package.json", "tool.py"], "Node", ["npm"]),
        (["src/main.c", "requirements-dev.txt"], "Python, C", ["pytest", "cc", "./*"]),
        (["Cargo.toml"], "Rust", ["cargo", "./target/*"]),
        (["go.mod"], "Go", ["go", "./*"]),
        (["pom.xml"], "Maven", ["./mvnw"]),
        (["settings.gradle.kts"], "Gradle", ["./gradlew"]),
    ],
)
def test_each_kind_gets_its_own_commands(machine, files, kind, programs):
    populate(machine.root, dict.fromkeys(files, ""))
    assert f"({kind})" in init(machine, "--no-install").stdout
    assert listing(machine.root / ".sonbal") == [".gitignore", "env", "rules.json", "sandbox.json"]
    allowed = json.loads((machine.root / ".sonbal/rules.json").read_text())["commands"]["allowed"]
    telling = ["pytest", "npm", "cc", "cargo", "go", "./*", "./target/*", "./mvnw", "./gradlew"]
    assert [name for name in telling if name in allowed] == programs


def test_everyday_work_passes_and_dotenv_files_are_hidden(each_user):
    put(each_user.home / ".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
    secrets = {".env": CANARY, ".env.production": CANARY}
    populate(each_user.root, {**secrets, ".env.example": "KEY=\n", ".gitignore": ".env*\n"})
    git(each_user, "init", "-q")
    [notice] = init(each_user).stderr.splitlines()
    assert ".git/config is now a link" in notice
    server = serving(each_user)
    for path in "notes.anything", "LICENSE", ".editorconfig", ".env.example":
        assert not write(server, path, "text\n").is_error
    for line in [
        "grep -c text LICENSE",
        "mv LICENSE COPYING",
        "rm notes.anything",
        "curl --version",
        "touch .sonbal/env/cache",
        "git add -A",
        "git commit -m 'Start it'",
        "git switch -c topic",
    ]:
        output_of(server, line)
    assert output_of(server, "git status --short") == ""
    assert command(server, "cat .env .env.production .env.example").out == "text\n"
    assert command(server, "touch .sonbal/rules.json")["exit_code"] == 1
    for line in "bash -c ls", "git -c x=y status", "./ls":
        command(server, line).assert_error("command_refused")


def test_git_does_not_stumble_over_the_read_only_folder(machine):
    put(machine.home / ".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
    git(machine, "init", "-q")
    git(machine, "commit", "--allow-empty", "-m", "Start")
    init(machine)
    server = serving(machine)
    draft = put(machine.root / "draft")
    output_of(server, "git stash -u")
    assert not draft.exists()
    for line in "stash pop", "switch -c topic", "add -A", "commit -m Go", *["switch -"] * 2, "clean -fd":
        output_of(server, f"git {line}")
    assert output_of(server, "git ls-files") == "draft\n"
    (sharing,) = re.findall(r"`(git add -f .*?)`", (SOURCE / "docs/workspace.md").read_text())
    subprocess.run(sharing + " && git commit -qm Share", shell=True, check=True, **machine.options(cwd=machine.root))
    assert output_of(server, "git ls-files .sonbal") == ".sonbal/rules.json\n.sonbal/sandbox.json\n"
    for _ in range(3):
        output_of(server, "git switch -")
    (machine.root / ".sonbal/.gitignore").unlink()
    assert "/.sonbal/rules.json is protected" in command(server, "git switch -").text


def test_an_install_step_that_meets_the_sandbox_is_told_so(machine):
    populate(machine.root, {"go.mod": ""})
    program(machine.root / "bin/go", "touch /usr/new")
    machine.configure("sonbal", path=[str(machine.root / "bin"), "/usr/bin", "/bin"])
    assert "Sandbox: /usr is read-only" in machine.sonbal("init").stderr


def test_a_tracked_dotenv_gets_a_warning_and_git_is_asked_inside_the_sandbox(machine):
    populate(machine.root, {".env": "A=1\n"})
    git(machine, "init", "-q")
    git(machine, "add", ".env")
    git(machine, "config", "core.fsmonitor", f"touch {machine.home}/ran")
    assert "git tracks .env," in init(machine).stderr
    assert not (machine.home / "ran").exists()


def test_a_second_init_keeps_edits_and_restores_what_is_missing(machine):
    init(machine)
    edited = put(machine.root / ".sonbal/rules.json", '{"commands": {"allowed": ["ls"]}} ')
    (machine.root / ".sonbal/sandbox.json").unlink()
    printed = init(machine).stdout
    assert "kept  .sonbal/rules.json" in printed and "wrote .sonbal/sandbox.json" in printed
    assert edited.read_text() == '{"commands": {"allowed": ["ls"]}} '
    edited.write_text("{")
    done = machine.sonbal("init")
    assert done.returncode == 1 and "rules.json:1" in done.stderr and edited.read_text() == "{"


@pytest.mark.parametrize("link", [".sonbal", ".sonbal/env", ".sonbal/rules.json"])
def test_init_writes_through_no_link(machine, link):
    outside = machine.home / "outside"
    outside.mkdir()
    (machine.root / link).parent.mkdir(exist_ok=True)
    (machine.root / link).symlink_to(outside / "new" if link.endswith("json") else outside)
    done = machine.sonbal("init")
    assert done.returncode == 1 and link in done.stderr and "link" in done.stderr
    assert listing(outside) == []


def test_a_home_or_a_missing_folder_is_refused_before_anything_is_made(machine):
    for folder, word in (machine.home, "home"), (machine.root / "missing", "No such"):
        done = machine.sonbal("init", "--cwd", folder)
        assert done.returncode == 1 and word in done.stderr
        assert not (folder / ".sonbal").exists()


def test_without_a_sandbox_nothing_is_written(machine):
    put(machine.root / "app.py")
    machine.configure("sandbox", enabled=False, ifUnavailable="run", bubblewrap="/no/such/bwrap")
    done = machine.sonbal("init")
    assert done.returncode == 1 and "bubblewrap" in done.stderr
    assert listing(machine.root) == ["app.py"]


@pytest.fixture
def rustup(machine):
    """A Rust project, and a stand-in for cargo where rustup would put it."""
    populate(machine.root, {"Cargo.toml": ""})
    put(machine.home / ".rustup/settings.toml", "stable\n")
    put(machine.home / ".cargo/credentials.toml")
    program(machine.home / ".cargo/bin/cargo", 'echo "cargo $*"; . ./Cargo.toml')


def test_yes_opens_the_toolchain_and_the_services_to_this_root_only(machine, rustup):
    other = {"/srv/other": {"publishPorts": [3000]}}
    real = put(machine.home / "dotfiles.json", json.dumps({"enabled": False, "workspaces": other}))
    real.chmod(0o640)
    (machine.config / "sandbox.json").symlink_to(real)
    assert "cargo fetch\n" in init(machine, "--yes").stdout
    opened = rule("fs_read", "allow", machine.home / ".rustup", machine.home / ".cargo/bin")
    entry = {"networkAccess": "COMMON_DEPENDENCIES", "rules": [opened]}
    expected = {"enabled": False, "workspaces": {**other, str(machine.root): entry}}
    assert json.loads(real.read_text()) == expected and real.stat().st_mode & 0o777 == 0o640
    assert "can let" not in init(machine, "--yes").stdout and global_settings(machine) == expected
    assert report(machine, "status")["network"] == "COMMON_DEPENDENCIES"
    server = serving(machine)
    assert output_of(server, "cargo test") == "cargo test\n"
    home = machine.home
    assert command(server, f"cat {home}/.rustup/settings.toml {home}/.cargo/credentials.toml").out == "stable\n"


def test_the_settings_are_written_only_with_consent(machine, rustup):
    assert "sonbal init --yes" in init(machine, "--no-install", input="y\n").stdout
    assert "[y/N]" in on_terminal(machine, "init", "--no-install", typed="\n")[1]
    assert not (machine.config / "sandbox.json").exists()
    assert report(machine, "status")["network"] == "DEFAULT_BLOCKED"
    assert on_terminal(machine, "init", "--no-install", typed="Y\n")[0] == 0
    assert list(global_settings(machine)["workspaces"]) == [str(machine.root)]
    assert global_settings(machine)["enabled"] is False


def test_the_roots_entry_is_found_however_it_is_spelled_and_its_mode_stays(machine, rustup):
    (machine.home / "app").symlink_to(machine.root)
    entry = {"networkAccess": "DEFAULT_BLOCKED"}
    machine.configure("sandbox", enabled=True, workspaces={"~/app/": entry})
    assert "package and source services" not in init(machine, "--yes", "--no-install").stdout
    opened = rule("fs_read", "allow", machine.home / ".rustup", machine.home / ".cargo/bin")
    assert global_settings(machine)["workspaces"] == {"~/app/": {**entry, "rules": [opened]}}


def test_settings_that_cannot_be_written_name_the_cure(unprivileged):
    put(unprivileged.root / "go.mod")
    unprivileged.config.chmod(0o555)
    done = unprivileged.sonbal("init", "--yes", "--no-install")
    unprivileged.config.chmod(0o755)
    assert done.returncode == 1 and "Permission denied; have its owner" in done.stderr


def test_inits_at_once_lose_no_settings(machine):
    roots = [put(machine.root / str(number) / "go.mod").parent for number in range(3)]
    quiet = machine.options(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    line = [SONBAL, "init", "--yes", "--no-install", "--cwd"]
    # Holding the lock brings each to the same point before any can go on.
    machine.state.mkdir(0o700)
    with open(machine.state / "settings.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        processes = [subprocess.Popen([*line, root], **quiet) for root in roots]
        for process in processes:
            assert any("source services" in printed for printed in process.stdout)
        assert not (machine.config / "sandbox.json").exists()
    for process in processes:
        process.communicate()
        assert process.returncode == 0
    assert sorted(global_settings(machine)["workspaces"]) == list(map(str, roots))


def test_only_the_install_step_may_reach_the_package_services(machine, rustup):
    """The test has no network, and its own names. The proxy looks a name up only if that is allowed,
    and then refuses this one for its address, so its reason tells the mode."""
    hosts = put(machine.folder / "hosts", "127.0.0.2 crates.io unlisted.test\n")
    lookup = put(machine.folder / "nsswitch", "passwd: files\ngroup: files\nhosts: files\n")
    mounts = f'mount -B {hosts} /etc/hosts && mount -B {lookup} /etc/nsswitch.conf && exec "$@"'
    launcher = ["unshare", "-rmn", "sh", "-c", mounts, "sh", SONBAL]
    populate(machine.root, {"Cargo.toml": "curl -s http://crates.io http://unlisted.test"})
    opened = rule("fs_read", "allow", machine.home / ".cargo/bin")
    machine.configure("sandbox", enabled=False, rules=[opened])
    options = machine.options(stdin=subprocess.DEVNULL, capture_output=True, text=True)
    printed = subprocess.run([*launcher, "init"], check=True, **options).stdout
    assert "crates.io:80: it has a loopback or private address" in printed
    assert "unlisted.test:80: no rule allows it" in printed
    assert "crates.io:80: no rule allows it" in output_of(serving(machine, launcher=launcher), "cargo")


def test_version_managers_give_the_version_that_is_asked_for(machine):
    populate(machine.root, {"package.json": "{}", "setup.cfg": "", ".python-version": "3.9\r\n"})
    for version in "3.9.2", "3.9.18", "3.90.0", "3.12.1":
        program(machine.home / f".pyenv/versions/{version}/bin/python3", f"echo {version}")
    for version in "v18.20.0", "v20.9.0", "v22.1.0":
        program(machine.home / f".nvm/versions/node/{version}/bin/node", f"echo {version}")
    populate(machine.home / ".nvm/alias", {"default": "lts/*\n", "lts/*": "lts/iron", "lts/iron": "v20"})
    init(machine, "--yes", "--no-install")
    server = serving(machine)
    assert (output_of(server, "python3"), output_of(server, "node")) == ("3.9.18\n", "v20.9.0\n")
    put(machine.root / ".nvmrc", "\ufeff# The oldest that we support\r\n18 # LTS")
    put(machine.root / ".python-version", "system")
    server = serving(machine)
    assert output_of(server, "node") == "v18.20.0\n"
    assert ".pyenv" not in output_of(server, "which python3")


def test_a_version_that_is_not_installed_gets_a_warning(machine):
    populate(machine.root, {"package.json": "{}", ".nvmrc": "v18"})
    program(machine.home / ".nvm/versions/node/v20.9.0/bin/node", "")
    assert "v18, which is not installed, so commands get v20.9.0" in init(machine, "--no-install").stderr
    put(machine.root / ".nvmrc", "20")
    assert init(machine, "--no-install").stderr == ""


def test_a_version_file_is_read_only_if_it_is_a_file_of_the_project(machine):
    os.mkfifo(machine.home / "pipe")
    (machine.root / ".nvmrc").symlink_to(machine.home / "pipe")
    with open(os.open(machine.home / "pipe", os.O_RDWR | os.O_NONBLOCK), "r+b", 0) as pipe:
        pipe.write(b"for another reader")
        init(machine)
        serving(machine)
        assert pipe.read(100) == b"for another reader"


def test_yarn_is_told_of_the_proxy(machine):
    populate(machine.root, {"package.json": "{}", "yarn.lock": ""})
    yarn = machine.home / ".nvm/versions/node/v20.9.0/bin/yarn"
    program(yarn, '[ "${YARN_HTTPS_PROXY:?}" = "$https_proxy" ] && echo "yarn $*"')
    assert "yarn install --frozen-lockfile\n" in init(machine, "--yes").stdout


def test_a_failed_step_is_reported_and_the_other_kinds_go_on(machine, rustup):
    populate(machine.root, {"Cargo.toml": "exit 101", "go.mod": ""})
    program(machine.home / ".cargo/bin/go", 'echo "go $*"')
    done = machine.sonbal("init", "--yes")
    assert done.returncode == 1 and "status 101" in done.stderr and "--no-install" in done.stderr
    assert "go mod download" in done.stdout and "mcpServers" in done.stdout


def test_what_an_install_step_prints_stays_text(machine, rustup):
    step = r"printf 'a\033[2J\tb\n\nc\303'; sleep 0.05; printf '\251\302\233\n\303'; printf '\a\n' >&2"
    populate(machine.root, {"Cargo.toml": step})
    done = init(machine, "--yes")
    assert "a\\x1b[2J\tb\n\ncé\\xc2\\x9b\n\\xc3\n" in done.stdout and done.stderr == "\\x07\n"


def test_an_interrupted_install_leaves_no_process(machine, rustup):
    marker = machine.folder.name
    populate(machine.root, {"Cargo.toml": f"sh -c 'touch started; sleep 100; :' {marker}-step"})
    quiet = machine.options(stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    with subprocess.Popen([SONBAL, "init", "--yes"], **quiet) as process:
        wait_for_file(machine.root / "started")
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130 and not with_marker(f"{marker}-step")
