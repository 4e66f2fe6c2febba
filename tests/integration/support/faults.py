"""Follows a server and all its descendants through seccomp, and fails one of their system calls."""

import collections
import contextlib
import ctypes
import errno
import fcntl
import os
import re
import select
import socket
import struct
import threading

import pytest

from .machine import FIXTURES, SONBAL
from .processes import read_proc

# Each with an error that the kernel gives it when something has run out.
FAILURES = {
    errno.EAGAIN: "fork vfork clone clone3 timer_create",
    errno.ENFILE: "open openat openat2 pipe2 socket socketpair accept accept4 dup memfd_create "
    "eventfd2 epoll_create1 landlock_create_ruleset open_tree",
    errno.ENOSPC: "write writev pwrite64 mkdir mkdirat mknodat link linkat symlink symlinkat rename "
    "renameat renameat2 ftruncate unshare mount move_mount",
    errno.EIO: "read pread64 getdents64 fchmod fsync fdatasync unlink unlinkat",
    errno.ENOBUFS: "sendmsg sendto recvmsg bind listen connect",
    errno.ENOLCK: "flock",
    errno.ENOMEM: "execve execveat setns chdir fchdir newfstatat statx readlink readlinkat splice "
    "access recvfrom mount_setattr landlock_add_rule landlock_restrict_self",
}
# Between an exec and main's first prctl or fcntl run the loader and the sanitizers, which are spared.
LANDMARKS = ["execve", "execveat", "prctl", "fcntl"]
# LeakSanitizer begins its search, at exit, with this prctl. It and its helper are spared too.
GET_DUMPABLE = 3
PATH_FIRST = {"open", "mkdir", "readlink", "chdir", "execve", "unlink", "rename", "access"}
PATH_SECOND = {"openat", "openat2", "mkdirat", "newfstatat", "statx", "readlinkat", "unlinkat", "renameat2"}
DESCRIPTOR_FIRST = {"read", "pread64", "write", "pwrite64", "getdents64", "flock", "fchmod", "fsync", "fdatasync"}
SERVER, KEEPER = "sonbal", "sonbal-keeper"
PROGRAMS = {SERVER, KEEPER, "bwrap"}

NOTIFICATION = struct.Struct("QIIiIQ6Q")
RESPONSE = struct.Struct("QqiI")
RECEIVE, SEND, SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
CONTINUE = WAKE_ON_SAME_PROCESSOR = 1

number_of = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name
ERRORS = {name: error for error, names in FAILURES.items() for name in names.split()}
NAMES = {number_of(name.encode()): name for name in [*ERRORS, *LANDMARKS]}
NAMES = {number: name for number, name in NAMES.items() if number >= 0}

# The program's Nth such call; with a subject, its Nth on a path or descriptor that contains that.
Point = collections.namedtuple("Point", "program call ordinal subject", defaults=[1, ""])


class Family:
    """A server and whatever descends from it, however that hides. The kernel counts them."""

    def __init__(self, machine, *arguments, held=(number_of(b"acct"),), launcher=(SONBAL,), **options):
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                intercept = [FIXTURES / "intercept", *map(str, [theirs.fileno(), *held]), "--"]
                options.update(launcher=[*intercept, *launcher], pass_fds=[theirs.fileno()])
                self.server = machine.serve(*arguments, **options)
            listeners = socket.recv_fds(ours, 1, 1)[1]
        assert listeners, self.server.log
        self.listener = listeners[0]

    def is_gone(self, timeout=0):
        watch = select.poll()
        watch.register(self.listener, select.POLLHUP)
        return bool(watch.poll(timeout * 1000))

    def close(self):
        try:
            self.server.close()
            assert self.is_gone(20), "a process has outlived the server"
        finally:
            self.release()

    def release(self):
        os.close(self.listener)


class Saboteur(Family):
    """Fails the call at `target`. Without one, it notes in `points` each call that Sonbal and
    bubblewrap make, and what that acts on."""

    programs = PROGRAMS

    def __init__(self, machine, *arguments, target, **options):
        held = [n for n, name in NAMES.items() if not target or name in (target.call, *LANDMARKS)]
        super().__init__(machine, *arguments, held=held, **options)
        self.target = target
        self.struck = None
        self.armed = True
        self.points = {}
        self._counts = collections.Counter()
        self._loading = {self.server.pid}
        self._ending = set()
        self._thread = threading.Thread(target=self._supervise, daemon=True)
        self._thread.start()

    def release(self):
        if self.is_gone():
            self._thread.join()
        super().release()

    def _supervise(self):
        with contextlib.suppress(OSError):  # It is only quicker, and needs Linux 6.6.
            fcntl.ioctl(self.listener, SET_FLAGS, WAKE_ON_SAME_PROCESSOR)
        watch = select.poll()
        watch.register(self.listener, select.POLLIN)
        while watch.poll()[0][1] == select.POLLIN:
            # The caller may have been interrupted or killed since.
            with contextlib.suppress(FileNotFoundError):
                notification = bytearray(NOTIFICATION.size)
                fcntl.ioctl(self.listener, RECEIVE, notification)
                ticket, pid, _, number, _, _, *values = NOTIFICATION.unpack(notification)
                error = self._judge(pid, NAMES[number], values) if self.armed else 0
                fcntl.ioctl(self.listener, SEND, RESPONSE.pack(ticket, 0, -error, 0 if error else CONTINUE))

    def _judge(self, pid, call, values):
        if call in ("prctl", "fcntl"):
            self._loading.discard(pid)
            if call == "prctl" and values[0] == GET_DUMPABLE:
                self._ending.add(pid)
            return 0
        spared = pid in self._loading or (self._ending and self._ending & {pid, parent_of(pid)})
        if call.startswith("execve"):
            self._loading.add(pid)
        program = None if spared else name_of(pid)
        if program not in self.programs or not can_fail(pid, call, values):
            return 0
        part = self.target.subject if self.target else ""
        if part and part not in subject(pid, call, values):
            return 0
        self._counts[program, call] += 1
        point = Point(program, call, self._counts[program, call], part)
        if not self.target:
            self.points[point] = subject(pid, call, values)
        elif point == self.target:
            self.struck = f"{point}, on {subject(pid, call, values)}"
            self.armed = False
            return ERRORS[call]
        return 0


class Repeater(Saboteur):
    """Fails one call after another in a program that goes on running. It counts only within `aiming`,
    and only calls of the same name as its first target's."""

    programs = ()

    @contextlib.contextmanager
    def aiming(self, target, programs):
        self.target, self.struck, self.points, self._counts = target, None, {}, collections.Counter()
        self.programs = programs
        try:
            yield
        finally:
            self.programs = ()

    @contextlib.contextmanager
    def sparing(self):
        programs, self.programs = self.programs, ()
        yield
        self.programs = programs

    def _judge(self, pid, call, values):
        error = super()._judge(pid, call, values)
        self.armed = True
        return error


def name_of(pid):
    with contextlib.suppress(OSError), open(f"/proc/{pid}/comm", "rb", 0) as file:
        return file.read(16).decode().strip()


def parent_of(pid):
    fields = read_proc(pid, "stat").rpartition(b")")[2].split()
    return int(fields[1]) if fields else None


def file_of(pid, descriptor):
    try:
        return os.readlink(f"/proc/{pid}/fd/{descriptor}")
    except OSError:
        return ""


def files_of(pid):
    return [file_of(pid, descriptor) for descriptor in os.listdir(f"/proc/{pid}/fd")]


def can_fail(pid, call, values):
    """The kernel needs nothing in order to use an eventfd, or to read from a pipe."""
    if call not in ("read", "write", "writev"):
        return True
    file = file_of(pid, values[0])
    if file.startswith("pipe:"):
        # libuv passes its signals through pipes, in pieces that fit a page that is there already.
        return call == "writev" or (call == "write" and values[2] not in (1, 16))
    return not file.startswith("anon_inode:")


def subject(pid, call, values):
    """The path that a call acts on, or its descriptor's pipe or socket; or nothing."""
    if call in PATH_FIRST:
        return text_at(pid, values[0])
    if call in PATH_SECOND:
        return os.path.join(file_of(pid, values[0]), text_at(pid, values[1]))
    return file_of(pid, values[0]) if call in DESCRIPTOR_FIRST else ""


def text_at(pid, address):
    with contextlib.suppress(OSError), open(f"/proc/{pid}/mem", "rb", 0) as memory:
        return os.fsdecode(os.pread(memory.fileno(), 256, address).partition(b"\0")[0])
    return ""


def groups_of(points):
    """Lists of like calls: those on one path, and each kind of bubblewrap's. Any other is alone."""
    groups = collections.defaultdict(list)
    for point, subject in points.items():
        path = re.sub(r"(?<=/)\d+|(?<=draft-).*", "", subject) if subject.startswith("/") else point
        groups[point.program, point.call, None if point.program == "bwrap" else path].append(point)
    return list(groups.values())


def first_and_last(points):
    return [point for group in groups_of(points) for point in dict.fromkeys([group[0], group[-1]])]


def part_of(points, part, count):
    """Which part a point is in depends on it alone, so the parts of separate runs fit together."""
    return [point for point in points if (point.ordinal + len(point.call)) % count + 1 == part]


def in_parts(counts):
    """Parameters such as plain-2of4, so that -k can choose a short run."""
    return [
        pytest.param(name, part, count, id=f"{name}-{part}of{count}")
        for name, count in counts.items()
        for part in range(1, count + 1)
    ]


def sweep(name, points, strike):
    """Strikes at each point, prints the count of each outcome, and only then reports what failed."""
    outcomes, failures = collections.Counter(), []
    for point in points:
        try:
            outcome = strike(point)
            outcomes[outcome] += 1
            if outcome == "missed":
                print(f"\nnever made: {point}", end="")
        except Exception as failure:
            headline = f"{type(failure).__name__}: {failure}".partition("\n")[0]
            failures.append("\n".join([headline, *getattr(failure, "__notes__", [])]))
    print(f"\n{name}: {len(points)} calls, {dict(outcomes)}")
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)
    # How often the event log is written, for one, differs from run to run.
    assert outcomes["missed"] < len(points) / 10


def label_of(value):
    return "-".join(map(str, value)).rstrip("-") if isinstance(value, Point) else value


class Exited(Exception):
    """The server has gone instead of answering."""


def ask(server, tool, **arguments):
    """A tool's fields and text, without the checks against schemas, which cost more than the rest."""
    try:
        number = server.begin_call(tool, **arguments)
    except BrokenPipeError:
        raise Exited from None
    if not server.process.stdout.peek():
        raise Exited
    return fields_of(server.reply(number))


def fields_of(reply):
    result = reply["result"]
    return {**result["structuredContent"], "text": result["content"][0]["text"]}


def is_clear(text):
    """It has a cause and a cure."""
    return "; " in text
