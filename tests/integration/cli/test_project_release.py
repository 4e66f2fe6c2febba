"""What `sonbal init` opens for a project, and that `sonbal release` closes it again."""

import json
import os
import subprocess

import pytest

from support.addresses import with_hosts
from support.machine import SONBAL
from support.project import command, init, output_of, populate, report, serving
from support.sandbox import put, rule

BLOCKED = {"networkAccess": "DEFAULT_BLOCKED"}


def global_settings(machine):
    return json.loads((machine.config / "sandbox.json").read_text())


def release(machine):
    done = machine.sonbal("release", "--yes")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("where", ["root", "above", "everywhere", "project"])
def test_an_install_step_keeps_to_a_chosen_block(machine, where):
    """The step has no network at all, and the proxy's reason tells which mode it was given."""
    put(machine.root / "bin/cargo", "#!/bin/sh\ncurl -s http://crates.io; exit 1\n").chmod(0o755)
    put(machine.root / "Cargo.toml")
    machine.configure("sonbal", path=[str(machine.root / "bin"), "/usr/bin", "/bin"])
    entries = {"root": {str(machine.root): BLOCKED}, "above": {str(machine.folder): BLOCKED}}
    everywhere = BLOCKED if where == "everywhere" else {}
    machine.configure("sandbox", enabled=False, workspaces=entries.get(where, {}), **everywhere)
    if where == "project":
        put(machine.root / ".sonbal/sandbox.json", json.dumps({"enabled": True, **BLOCKED}))
    # Even a build that wrongly allows the name finds only the test's own loopback under it.
    put(machine.folder / "hosts", "127.0.0.1 crates.io\n")
    line = [*with_hosts(machine), "unshare", "-rn", SONBAL, "init", *([] if everywhere else ["--yes"])]
    done = subprocess.run(line, **machine.options(stdin=subprocess.DEVNULL, capture_output=True, text=True))
    assert "crates.io:80: no rule allows it" in done.stdout
    assert "installing kept to your DEFAULT_BLOCKED" in done.stderr


def test_the_next_project_inherits_neither_the_home_nor_the_openings(each_user):
    machine = each_user
    populate(machine.home, {".rustup/settings.toml": "stable\n", ".cargo/bin/cargo": "", "kept/file": "kept"})
    put(machine.root / "Cargo.toml")
    denial = rule("fs_read", "deny", "private")
    others = {"/srv/other": {"networkAccess": "DEFAULT_ALLOWED"}}
    before = {"enabled": False, "note": [1], "workspaces": {f"{machine.root}/": {"rules": [denial]}, **others}}
    machine.configure("sandbox", **before)
    init(machine, "--yes", "--no-install")
    server = serving(machine)
    assert output_of(server, f"cat {machine.home}/.rustup/settings.toml") == "stable\n"
    script = f"cd; echo token >.netrc; ln -s {machine.home}/kept link; mkdir -m 0 closed; chmod 500 ."
    output_of(server, "sh " + put(machine.root / "script", script).name)
    (home,) = (machine.state / "homes").glob("project-*")
    assert "COMMON_DEPENDENCIES" in release(machine)
    assert global_settings(machine) == before and os.listdir(home) == []
    assert (machine.home / "kept/file").read_text() == "kept"
    init(machine, "--no-install")
    assert report(machine, "status")["network"] == "DEFAULT_BLOCKED"
    result = command(serving(machine), f"cat {machine.home}/.netrc {machine.home}/.rustup/settings.toml")
    assert (result["exit_code"], result.out) == (1, "")


@pytest.mark.parametrize(
    "inherited, mode, stays",
    [
        ("DEFAULT_BLOCKED", "DEFAULT_ALLOWED", False),
        ("DEFAULT_BLOCKED", "DEFAULT_BLOCKED", True),
        ("DEFAULT_ALLOWED", "COMMON_DEPENDENCIES", True),
    ],
)
def test_release_never_loosens_the_network_mode(machine, inherited, mode, stays):
    above = {str(machine.folder): {"networkAccess": inherited}}
    own = {str(machine.root): {"networkAccess": mode}}
    machine.configure("sandbox", enabled=False, workspaces={**above, **own})
    release(machine)
    assert global_settings(machine)["workspaces"] == {**above, **(own if stays else {})}


def test_release_leaves_a_bad_file_alone_and_says_so(machine):
    init(machine)
    bad = put(machine.config / "sandbox.json", "{")
    done = machine.sonbal("release", "--yes")
    assert done.returncode == 1 and "sandbox.json:1" in done.stderr and bad.read_text() == "{"


def test_init_prints_the_path_that_was_run(machine):
    def printed(program, **env):
        options = machine.options(env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        output = subprocess.run([program, "init"], check=True, **options).stdout
        return json.loads(output[output.index("{\n") :])["mcpServers"]["project"]["command"]

    link = machine.folder / "bin/sonbal"
    link.parent.mkdir()
    for path in link, machine.root / "sonbal":
        path.symlink_to(SONBAL)
    assert printed(link) == printed("../bin/sonbal") == printed("sonbal", PATH=f"/usr/lib:{link.parent}") == str(link)
    # Commands could repoint a link in the project, and the client would run that outside the sandbox.
    assert printed("./sonbal") == str(SONBAL.resolve())
