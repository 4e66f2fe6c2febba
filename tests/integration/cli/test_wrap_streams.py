"""`sonbal wrap` when one side of it does not read."""

import fcntl
import os
import re
import select
import socket
import subprocess
import sys
import termios

import pytest

from support.machine import SONBAL
from support.processes import wait_for_file, wait_until


def unread(descriptor):
    return int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)


@pytest.mark.parametrize("channel", ["pipe", "socket"])
def test_the_end_of_input_is_seen_while_the_server_reads_nothing(machine, channel):
    """The server reads only once wrap has taken the last byte, which lies beyond its backlog."""
    theirs, ours = os.pipe() if channel == "pipe" else [end.detach() for end in socket.socketpair()]
    options = machine.options(stdin=theirs, stdout=subprocess.PIPE)
    script = "while [ ! -e go ]; do sleep 0.01; done; wc -c"
    with subprocess.Popen([SONBAL, "wrap", "sh", "-c", script], **options) as front:
        try:
            line = b"x" * 1023 + b"\n"
            sent = 0
            # wrap stops reading after 1 MiB, the server's pipe and one read of its own.
            while sent < (1 << 20) + (64 << 10) or select.select([], [ours], [], 0.1)[1]:
                sent += os.write(ours, line)
            assert unread(theirs) > 0
            os.close(ours)
            wait_until(lambda: unread(theirs) == 0, "wrap to read to the end")
            (machine.root / "go").touch()
            assert (int(front.stdout.read()), front.wait()) == (sent, 0)
        finally:
            front.kill()
            os.close(theirs)


@pytest.mark.parametrize("lines", [40_000, 600_000])
def test_a_slow_client_gets_a_dying_servers_last_words(machine, lines):
    script = f"seq {lines} >&2; echo the cause >&2; touch done; exit 3"
    options = machine.options(stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    with subprocess.Popen([SONBAL, "wrap", "sh", "-c", script], **options) as front:
        wait_for_file(machine.root / "done")
        log = front.stderr.read().decode()
        assert front.wait() == 3
    whole = "".join(f"{number}\n" for number in range(1, lines + 1)) + "the cause\n"
    if len(whole) < 1 << 20:
        assert log == whole
    else:
        start, count, end = re.split(r"\nsonbal: warning: (\d+) bytes .* were dropped\n", log)
        assert len(end) >= 1 << 20 and whole == start + whole[len(start) :][: int(count)] + end
