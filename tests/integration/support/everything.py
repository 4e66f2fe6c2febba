"""A project with everything on: a shell, undo, secrets, a host that is allowed, and git's login."""

import contextlib
import subprocess

from .git_remotes import served
from .host_tools import succeeds
from .name_server import NameServer
from .origins import REMOTE, Origin, allow
from .project import init
from .sandbox import CANARY, put


@contextlib.contextmanager
def everything_on(machine, protocol="http"):
    """Sets `machine.launcher`, with which a server finds `machine.site`, whose page says "hello"."""
    with served(machine, protocol), NameServer() as names, Origin(machine.folder / "site", REMOTE) as origin:
        put(machine.root / ".env", f"KEY={CANARY}\n")
        put(machine.root / "src/file", "needle\n")
        machine.configure("sandbox", enabled=True, rules=[allow(f"site.test:{origin.port}")])
        init(machine, "--shell", "--yes")
        succeeds(machine, "allow", "--git", "origin", "--push", "agent/*")
        machine.launcher, machine.site = names.launcher(machine), f"http://site.test:{origin.port}/hello"
        yield


def assert_no_copy_of_secret(machine):
    """The history compresses what it keeps, so its diffs are searched too."""
    found = subprocess.run(["grep", "-rlF", "-Dskip", CANARY, machine.folder], capture_output=True, text=True)
    assert set(found.stdout.split()) - {f"{machine.home}/.git-credentials"} == {f"{machine.root}/.env"}
    assert CANARY.encode() not in machine.sonbal("diff", "--since", "1", text=False).stdout
