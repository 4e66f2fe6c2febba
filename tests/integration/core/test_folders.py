"""The user's policy is found whichever variables a client passes, and in whichever folder it is."""

import json
import shutil
import subprocess

import pytest
from support.machine import SONBAL
from support.sandbox import CANARY, fails, passes, put, rule
from support.service import needs_root

HIDING = json.dumps({"enabled": True, "rules": [rule("fs_read", "deny", "notes.txt")]})
RECORD = ".local/state/sonbal/folders.json"


@pytest.fixture
def user(machine):
    """A user who names no folder, and has a file that their policy hides."""
    del machine.environment["SONBAL_CONFIG_DIR"], machine.environment["SONBAL_STATE_DIR"]
    put(machine.root / "notes.txt")
    return machine


@pytest.fixture
def system(user):
    """A private /etc/sonbal, and a launcher that shows it."""
    folder = user.folder / "etc/sonbal"
    folder.mkdir(parents=True)
    script = 'mount -n -t overlay -o lowerdir=$0:/etc none /etc && exec "$@"'
    return folder, ["unshare", "-m", "sh", "-c", script, folder.parent, SONBAL]


def see(user, **variables):
    """Runs a command as the user does in a shell, where the variables are set."""
    done = user.sonbal("exec", "true", env={name: str(value) for name, value in variables.items()})
    assert (done.returncode, done.stderr) == (0, "")


def shown(user, *flags):
    done = user.sonbal("exec", *flags, "--", "sh", "-c", "cat notes.txt; echo ran")
    assert done.stdout.endswith("ran\n"), done.stderr
    return CANARY in done.stdout


def refusal(user):
    done = user.sonbal("exec", "touch", "ran")
    assert done.returncode == 1 and not (user.root / "ran").exists()
    return done.stderr


@pytest.mark.parametrize("written", ["before", "after"])
def test_a_server_without_xdg_config_home_finds_its_folder(user, written):
    xdg = user.home / "xdg"
    xdg.mkdir()
    (user.home / ".config/sonbal").mkdir(parents=True)
    if written == "before":
        put(xdg / "sonbal/sandbox.json", HIDING)
    see(user, XDG_CONFIG_HOME=xdg)
    put(xdg / "sonbal/sandbox.json", HIDING)
    assert not shown(user)


def test_another_value_of_the_variable_does_not_displace_the_policy(user):
    put(user.folder / "xdg/sonbal/sandbox.json", HIDING)
    see(user, XDG_CONFIG_HOME=user.folder / "xdg")
    user.environment["XDG_CONFIG_HOME"] = str(user.folder / "client")
    assert not shown(user)
    del user.environment["XDG_CONFIG_HOME"]
    assert not shown(user)


def test_two_folders_with_the_same_file_are_refused_until_one_is_named(user):
    put(user.folder / "xdg/sonbal/sandbox.json", '{"enabled": false}')
    usual = put(user.home / ".config/sonbal/sandbox.json", HIDING).parent
    see(user, XDG_CONFIG_HOME=user.folder / "xdg")
    assert "both hold sandbox.json" in refusal(user)
    assert not shown(user, "--config-dir", usual)


@pytest.mark.parametrize("fate", ["removed", pytest.param("taken", marks=needs_root)])
def test_a_recorded_folder_that_is_gone_is_refused_until_it_is_forgotten(user, fate):
    folder = put(user.folder / "xdg/sonbal/sandbox.json", HIDING).parent
    see(user, XDG_CONFIG_HOME=folder.parent)
    if fate == "removed":
        shutil.rmtree(folder)
    else:
        shutil.chown(folder, "nobody")
    assert f"remove {user.home / RECORD}" in refusal(user)
    (user.home / RECORD).unlink()
    assert shown(user)


@pytest.mark.parametrize("text", ["", '{"version": 2, "folders": []}', '{"version": 1}'])
def test_a_damaged_record_is_refused(user, text):
    put(user.home / RECORD, text)
    assert "folders.json" in refusal(user)


def test_a_link_to_a_missing_folder_is_refused(user):
    (user.home / ".config").mkdir()
    (user.home / ".config/sonbal").symlink_to(user.folder / "unmounted")
    assert "leads nowhere" in refusal(user)


def grant(user, **variables):
    env = {name: str(value) for name, value in variables.items()}
    done = user.sonbal("tools", "add", "--global", "uname", "--deny", "^-a", env=env)
    assert done.returncode == 0, done.stderr


def test_a_server_without_xdg_state_home_finds_the_grants(user):
    assert "uname" not in user.sonbal("tools", "list").stdout
    grant(user, XDG_STATE_HOME=user.folder / "xdg")
    assert "uname" in user.sonbal("tools", "list").stdout
    shutil.copy(user.folder / "xdg/sonbal/grants.json", (user.home / RECORD).parent)
    assert "--state-dir" in refusal(user)


def test_a_passing_xdg_state_home_does_not_displace_the_grants(user):
    grant(user)
    see(user, XDG_STATE_HOME=user.folder)
    assert "uname" in user.sonbal("tools", "list").stdout


def test_a_folder_that_sonbal_config_dir_named_is_missed_but_never_adopted(user):
    put(user.config / "sandbox.json", HIDING)
    see(user, SONBAL_CONFIG_DIR=user.config)
    assert "SONBAL_CONFIG_DIR" in refusal(user)
    shutil.rmtree(user.config)
    assert shown(user)


def test_a_folder_that_sonbal_state_dir_named_is_missed(user):
    grant(user, SONBAL_STATE_DIR=user.state)
    assert "SONBAL_STATE_DIR" in refusal(user)


def test_naming_both_folders_leaves_no_record(machine):
    see(machine, XDG_CONFIG_HOME=machine.folder, XDG_STATE_HOME=machine.folder)
    assert list(machine.home.iterdir()) == []


def test_commands_can_neither_change_the_record_nor_supply_settings(user):
    xdg = user.home / "xdg"
    opened = [rule("fs_write", "allow", xdg, user.home / ".config", user.home / ".local")]
    put(xdg / "sonbal/sandbox.json", json.dumps({"enabled": True, "rules": opened}))
    (user.home / ".config").mkdir()
    see(user, XDG_CONFIG_HOME=xdg, XDG_STATE_HOME=xdg / "state")
    record = (user.home / RECORD).read_text()
    server = user.ready()
    passes(server, "touch ~/xdg/free ~/.config/free ~/.local/free")
    fails(
        server,
        f"cat ~/{RECORD}",
        f"echo > ~/{RECORD}",
        "mv ~/.local/state ~/.local/moved",
        "echo > ~/xdg/sonbal/sandbox.json",
        "mkdir -p ~/.config/sonbal && echo {} > ~/.config/sonbal/sonbal.json",
        "mkdir -p ~/xdg/state/sonbal && echo {} > ~/xdg/state/sonbal/grants.json",
    )
    assert (user.home / ".config/free").exists() and (user.home / RECORD).read_text() == record


def test_a_root_may_not_hold_a_folder_that_another_server_would_read(user):
    see(user, XDG_CONFIG_HOME=user.root / "settings")
    user.configure("sandbox", enabled=True)
    done = user.sonbal("exec", "--config-dir", user.config, "true")
    assert done.returncode != 0 and "Sonbal's own" in done.stderr


@needs_root
def test_each_file_is_looked_for_by_itself_and_followed_live(user, system):
    folder, launcher = system
    put(folder / "sandbox.json", HIDING)
    put(folder / "sonbal.json", '{"max_work_slots": 3}')
    personal = put(user.home / ".config/sonbal/sonbal.json", '{"max_work_slots": 5}').parent
    server = user.ready(launcher=launcher)
    assert server.call("ping")["slots"]["total"] == 5
    assert passes(server, "cat notes.txt || ls -A /etc/sonbal; echo ran") == "ran\n"
    put(personal / "sandbox.json", "{")
    assert server.run("true")["status"] == "sandbox_unavailable"
    put(personal / "sandbox.json", '{"enabled": true}')
    assert passes(server, "cat notes.txt") == CANARY
    done = subprocess.run([*launcher, "doctor"], **user.options(capture_output=True, text=True))
    assert "/etc/sonbal/sandbox.json is not read" in done.stdout


def test_a_server_knows_at_its_start_of_a_policy_in_a_later_folder(user):
    put(user.home / ".config/sonbal/sandbox.json", HIDING)
    user.environment["XDG_CONFIG_HOME"] = str(user.folder / "xdg")
    server = user.serve()
    assert server.call("ping")["sandbox"] == "active"


def test_a_path_in_a_connectors_settings_is_relative_to_that_file(user):
    xdg = user.folder / "xdg"
    put(xdg / "sonbal/sandbox.json", '{"enabled": true}')
    put(user.home / ".config/sonbal/http.json", '{"token_file": "../../../project/notes.txt"}')
    user.environment["XDG_CONFIG_HOME"] = str(xdg)
    assert not shown(user)
    (user.root / "notes.txt").unlink()
    report = user.sonbal("doctor", "--connector", "http").stdout
    assert f"{user.home}/.config/sonbal/../../../project/notes.txt" in report
