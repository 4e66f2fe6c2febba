"""`sonbal allow --sign`: the host signs commits and tags with a key that stays outside."""

import subprocess
from contextlib import contextmanager

import pytest

from support.host_tools import succeeds
from support.sandbox import fails, git, passes, put, sandboxed

ADDRESS = "robin@example.net"


@contextmanager
def signing(machine, kind):
    """The user's git signs every commit."""
    settings = {"user.name": "Robin", "user.email": ADDRESS, "commit.gpgSign": "true"}
    if kind == "ssh":
        key = machine.home / "signing"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        signers = put(machine.home / "signers", f"{ADDRESS} {key.with_suffix('.pub').read_text()}")
        settings |= {"gpg.format": "ssh", "user.signingKey": "~/signing", "gpg.ssh.allowedSignersFile": signers}
    else:
        command = ["gpg", "-q", "--batch", "--passphrase=", "--quick-gen-key", f"Robin <{ADDRESS}>", "ed25519"]
        subprocess.run(command, check=True, **machine.options())
    try:
        for name, value in settings.items():
            git(machine, "config", "--global", name, value)
        git(machine, "init", "-q", "-b", "main")
        yield sandboxed(machine)
    finally:
        subprocess.run(["gpgconf", "--kill", "gpg-agent"], **machine.options())


@pytest.mark.parametrize("kind, scope", [("ssh", []), ("openpgp", ["--global"])])
def test_commits_and_tags_are_signed_once_the_user_allows_it(machine, kind, scope):
    with signing(machine, kind) as server:
        result = server.sh("git commit -q --allow-empty -m Early")
        assert result["exit_code"] != 0 and "sonbal allow --sign" in result.text
        succeeds(machine, "allow", "--sign", *scope)
        passes(server, "git commit -q --allow-empty -m 'Signé'; git tag -s -m One v1")
        assert git(machine, "log", "--format=%G? %s") == "G Signé\n"
        git(machine, "verify-tag", "v1")
        fails(server, f"cat {machine.home}/signing", f"ls {machine.home}/.gnupg/private-keys-v1.d")
        assert "only with the key" in server.sh("git commit -q --allow-empty -Sanother -m Other").err
        fails(server, "git tag -u another -m Two v2", "git rev-parse v2")
        succeeds(machine, "allow", "--sign", "--remove", *scope)
        fails(server, "git commit -q --allow-empty -m Late")


def test_the_host_signs_nothing_else(machine):
    with signing(machine, "ssh") as server:
        succeeds(machine, "allow", "--sign")
        passes(server, "git commit -q --allow-empty -m Real")
        for text in "Pay the bearer", "certificate version 0.1", "tree " + "0" * 40:
            result = server.sh(f"echo '{text}' | git-sign-sonbal --status-fd=2 -bsau signing")
            assert result.out == "" and "only git's commits and tags" in result.err, result.text


def test_a_signing_key_that_commands_can_write_is_refused(machine):
    with signing(machine, "ssh"):
        git(machine, "config", "user.signingKey", put(machine.root / "key.pub", ""))
        assert "commands can write the signing key" in machine.sonbal("allow", "--sign").stderr
        git(machine, "config", "user.signingKey", "key::" + (machine.home / "signing.pub").read_text().strip())
        succeeds(machine, "allow", "--sign")
