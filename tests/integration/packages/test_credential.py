"""`sonbal credential`."""

import os
import pty
import signal
import subprocess
import termios

import pytest
from support.machine import SONBAL
from support.service import needs_root

KEY = b"sk-test-0123456789"


@pytest.fixture
def stored(machine):
    machine.environment["SONBAL_CREDENTIAL_DIR"] = str(machine.folder / "keys")
    return machine.folder / "keys/credential"


def store(machine, contents, **options):
    return machine.sonbal("credential", "set", input=contents, text=False, **options)


@needs_root
@pytest.mark.parametrize("form", [b"%s", b"%s\n", b"\xef\xbb\xbf%s\r\n", b"\n \t%s \n\n"])
def test_a_key_is_stored_for_root_alone_however_it_was_saved(machine, stored, form):
    done = store(machine, form % KEY, umask=0)
    assert done.returncode == 0 and KEY not in done.stdout + done.stderr
    assert stored.read_bytes() == KEY
    assert [path.stat().st_mode & 0o7777 for path in (stored.parent, stored)] == [0o700, 0o600]
    assert machine.sonbal("credential", "check").returncode == 0


@needs_root
def test_a_new_key_replaces_the_old_in_one_step(machine, stored):
    store(machine, KEY)
    with open(stored, "rb") as old:
        assert store(machine, b"x" * 4096).returncode == 0
        assert old.read() == KEY
    assert stored.read_bytes() == b"x" * 4096
    assert os.listdir(stored.parent) == ["credential"]


@needs_root
@pytest.mark.parametrize(
    "contents, cause",
    [
        (b" \n", b"is empty"),
        (b"sk-new sk-other", b"one word"),
        ("“sk-new”".encode(), b"visible ASCII"),
        ("sk-new".encode("utf-16"), b"UTF-16"),
        (b"x" * 4097, b"4,096 bytes"),
    ],
    ids=["empty", "two", "quoted", "utf16", "long"],
)
def test_a_bad_key_leaves_the_old_one(machine, stored, contents, cause):
    store(machine, KEY)
    done = store(machine, contents)
    assert done.returncode == 1 and cause in done.stderr and b"sk-new" not in done.stderr
    assert stored.read_bytes() == KEY


@needs_root
def test_a_missing_key_and_an_open_folder_are_named_with_the_cure(machine, stored):
    done = machine.sonbal("credential", "check")
    assert done.returncode == 1 and "sonbal credential set" in done.stderr
    stored.parent.mkdir(mode=0o755)
    done = store(machine, KEY)
    assert done.returncode == 1 and b"chmod 0700" in done.stderr and not stored.exists()


@needs_root
@pytest.mark.parametrize("interrupted", [False, True])
def test_the_prompt_hides_the_key_and_restores_the_terminal(machine, stored, interrupted):
    ours, theirs = pty.openpty()
    options = machine.options(stdin=theirs, stderr=theirs)
    with subprocess.Popen([SONBAL, "credential", "set"], **options) as process:
        assert os.read(ours, 100) == b"Key (not shown): "
        os.write(ours, KEY if interrupted else KEY + b"\n")
        if interrupted:
            process.terminate()
        assert process.wait(20) == (-signal.SIGTERM if interrupted else 0)
    assert termios.tcgetattr(theirs)[3] & termios.ECHO
    if interrupted:
        assert not stored.exists()
    else:
        assert KEY not in os.read(ours, 4096) and stored.read_bytes() == KEY
    os.close(ours)
    os.close(theirs)


def test_a_key_as_an_argument_is_refused_and_not_repeated(machine, stored):
    done = machine.sonbal("credential", "set", KEY)
    assert done.returncode == 2 and "standard input" in done.stderr
    assert KEY.decode() not in done.stderr and not stored.exists()


def test_another_user_is_told_to_use_sudo(unprivileged):
    folder = {"SONBAL_CREDENTIAL_DIR": str(unprivileged.folder / "keys")}
    done = store(unprivileged, KEY, env=folder)
    assert done.returncode == 1 and b"sudo" in done.stderr
