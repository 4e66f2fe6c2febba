"""The packaged services, as their operator reaches them. Only the guest's tests may import this."""

import json
import subprocess
from pathlib import Path

from support.machine import SOURCE
from support.openai import TunnelClient
from support.processes import wait_until
from support.web import PING_BODY, PING_HEADERS

assert Path("/etc/hostname").read_text() == "guest\n", "this changes the machine that it runs on"

GUIDE = (SOURCE / "docs/installation.md").read_text()
CONFIG = Path("/etc/sonbal/openai.json")
KEY = Path("/var/lib/sonbal-openai/credential")
WORKSPACE = Path("/srv/project")
UNIT = "sonbal-openai"


def sh(script, **options):
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def follow(*lines, **options):
    """Runs lines of the guide."""
    for line in lines:
        assert line in GUIDE
    return sh("\n".join(lines), **options)


def show(name, unit=UNIT):
    return sh(f"systemctl show --value -p {name} {unit}").strip()


def journal():
    return sh(f"journalctl --sync; journalctl -o cat _SYSTEMD_INVOCATION_ID={show('InvocationID')}")


def wait(condition, what):
    return wait_until(condition, what, timeout=120)


def connect(tunnel):
    client = TunnelClient(tunnel)
    client.rotate(WORKSPACE)
    return client


def ping_http(token, port=7333):
    headers = {**PING_HEADERS, "Authorization": f"Bearer {token}"}
    flags = " ".join(f"-H '{name}: {value}'" for name, value in headers.items())
    reply = sh(f"curl -sf {flags} --json @- http://127.0.0.1:{port}/mcp", input=PING_BODY.decode())
    return json.loads(reply)["result"]["structuredContent"]
