"""A name server on the host's loopback, which is the only one that the server under test knows."""

import os
import socket
import struct
import threading

import pytest

from .machine import SONBAL
from .origins import REMOTE
from .sandbox import put


class NameServer:
    """Gives every name the address REMOTE, except those with "missing" in them. Keeps each name."""

    def __init__(self):
        if os.geteuid() != 0:
            pytest.skip("needs root, to mount over /etc/resolv.conf")
        self.names = set()
        self.address = "127.53.%d.%d" % divmod(os.getpid() % 65536, 256)
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind((self.address, 53))
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()

    def serve(self):
        while (packet := self.socket.recvfrom(512))[0]:
            query, client = packet
            labels, at = [], 12
            while query[at]:
                labels.append(query[at + 1 : at + 1 + query[at]].decode())
                at += 1 + query[at]
            name = ".".join(labels)
            self.names.add(name)
            found = query[at + 1 : at + 3] == b"\0\1" and "missing" not in name
            head = query[:2] + struct.pack(">5H", 0x8183 if "missing" in name else 0x8180, 1, found, 0, 0)
            record = struct.pack(">3HIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(REMOTE)
            self.socket.sendto(head + query[12 : at + 5] + (record if found else b""), client)

    def launcher(self, machine, hosts="", resolver=""):
        """Starts Sonbal with this name server, and with more lines for hosts and resolv.conf."""
        put(machine.folder / "hosts", f"127.0.0.1 localhost\n{hosts}")
        put(machine.folder / "resolv.conf", f"nameserver {self.address}\n{resolver}")
        put(machine.folder / "nsswitch.conf", "passwd: files\nhosts: files dns\n")
        mounts = 'for name in hosts resolv.conf nsswitch.conf; do mount --bind "$0/$name" /etc/$name || exit; done'
        return ["unshare", "--mount", "sh", "-c", mounts + '; exec "$@"', machine.folder, SONBAL]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.sendto(b"", (self.address, 53))
        self.thread.join()
        self.socket.close()
