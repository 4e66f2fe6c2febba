"""A name with many loopback addresses, of which each refuses, stays silent or accepts."""

import contextlib
import os
import socket

import pytest

from .sandbox import put

NAME = "many.test"


def with_hosts(machine):
    """A launcher under which names come only from the machine's file `hosts`."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to mount over /etc/hosts")
    put(machine.folder / "nsswitch.conf", "passwd: files\nhosts: files\n")
    script = 'for name in hosts nsswitch.conf; do mount --bind "$0/$name" /etc/$name || exit; done'
    return ["unshare", "--mount", "sh", "-c", script + '; RESOLV_MULTI=on exec "$@"', machine.folder]


@contextlib.contextmanager
def addresses(machine, *manners):
    """Gives NAME an address for each of `manners`. Yields their one port and the last socket."""
    port, lines = 0, ""
    with contextlib.ExitStack() as stack:
        for number, manner in enumerate(manners, 1):
            holder = stack.enter_context(socket.socket())
            holder.settimeout(20)
            holder.bind((f"127.0.1.{number}", port))
            address, port = holder.getsockname()
            lines += f"{address} {NAME}\n"
            if manner != "refuses":
                holder.listen(0)
            if manner == "silent":  # With its queue full, it ignores whoever comes next.
                stack.enter_context(socket.create_connection((address, port)))
        put(machine.folder / "hosts", lines)
        yield port, holder


def is_dialled(number, port):
    """Whether a connection waits for the handshake of that address, counting from 1."""
    with open("/proc/net/tcp") as table:
        return f"{number:02X}01007F:{port:04X} 02 " in table.read()
