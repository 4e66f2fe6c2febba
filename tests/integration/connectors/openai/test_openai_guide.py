"""The commands of docs/openai.md, taken from the page, against a loopback tunnel."""

import json
import os
import re
import signal
import subprocess

import pytest

from support.machine import SONBAL, SOURCE
from support.project import write_rules

SUDO = """#!/bin/sh
echo "$1" >>"$HOME/sudo.log"
case $1 in -v | -k) ;; *) exec "$@" ;; esac
"""


@pytest.fixture
def steps(rig):
    """Saves the id and the key as the guide says, and returns the scripts that check and serve."""
    machine = rig.machine
    (machine.home / "sudo").write_text(SUDO)
    (machine.home / "sudo").chmod(0o755)
    machine.environment["PATH"] = f"{machine.home}:{SONBAL.parent}:{machine.environment['PATH']}"
    del machine.environment["SONBAL_CONFIG_DIR"]
    page = (SOURCE / "docs/openai.md").read_text().replace("/root/", f"{machine.folder}/")
    page = page.replace('{"tunnel_id": "tunnel_..."}', json.dumps(rig.tunnel.settings))
    save, check, serve = re.findall(r"```sh\n(.*?)\s*```", page, re.S)
    typed = f"{rig.tunnel.key}\n".encode()
    subprocess.run(["sh", "-ec", save], input=typed, check=True, **machine.options())
    saved = json.loads((machine.home / ".config/sonbal/openai.json").read_text())
    assert saved == rig.tunnel.settings, "the default base_url would be dialled"
    assert (machine.folder / "sonbal-key").stat().st_mode & 0o777 == 0o600
    (machine.home / "sudo.log").unlink()
    return check, serve


def test_the_guides_check(rig, steps):
    done = subprocess.run(["sh", "-c", steps[0]], capture_output=True, **rig.machine.options())
    assert done.returncode == 0 and f"the key can read {rig.tunnel.id}" in done.stdout.decode()


@pytest.mark.parametrize("command", ["sonbal", "sonbal run"])
def test_the_guides_server(rig, steps, command):
    machine = rig.machine
    if command == "sonbal run":
        write_rules(machine)
    script = steps[1].replace("| sonbal run ", f"| {command} ")
    # With a trap the shell outlasts the signal, and passes on the server's status.
    launcher = ["sh", "-c", f"trap : TERM; {script}"]
    server = machine.serve(launcher=launcher, start_new_session=True)
    try:
        rig.client.rotate(machine.root)
        assert (machine.home / "sudo.log").read_text().split() == ["-v", "cat", "-k"]
        result = rig.client.call("run_process", workspace_token=rig.client.token, argv=["true"])
        assert result["exit_code"] == 0
        assert result.get("sandboxed", False) == (command == "sonbal run")
    finally:
        os.killpg(server.pid, signal.SIGTERM)
    assert server.wait() == 0
