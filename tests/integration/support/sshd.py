"""OpenSSH's server on loopback, which lets the user who runs the tests in with one key."""

import getpass
import os
import socket
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from .processes import wait_until
from .sandbox import put


@contextmanager
def sshd(machine, home):
    """Gives its `port`, its `log`, the `target` to log in to, and the `ssh` command that can."""
    if not os.path.exists("/usr/sbin/sshd"):
        pytest.skip("needs OpenSSH's server")
    keys = machine.folder / "keys"
    keys.mkdir()
    for name in "host", "user":
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = f"""ListenAddress 127.0.0.1:{port}\nHostKey {keys}/host\nPidFile none\nStrictModes no
        AuthorizedKeysFile {keys}/user.pub\nAuthenticationMethods publickey\nPermitUserRC no
        StreamLocalBindUnlink yes\nSetEnv HOME={home}"""
    put(keys / "known", f"[127.0.0.1]:{port} {(keys / 'host.pub').read_text()}")
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    client = ["ssh", "-F", "none", "-i", f"{keys}/user", "-oBatchMode=yes", f"-oUserKnownHostsFile={keys}/known"]
    log = keys / "log"
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", put(keys / "config", settings), "-E", log]) as daemon:
        try:
            wait_until(lambda: log.exists() and "listening" in log.read_text(), "sshd")
            yield SimpleNamespace(port=port, log=log, target=f"{getpass.getuser()}@127.0.0.1", ssh=client)
        finally:
            daemon.terminate()
