"""A user's private corner of the machine, and the servers that a test starts in it."""

import json
import os
import re
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

from .mcp import LEGACY, Client

# `./dev test` installs the build here, where any user can run it.
PREFIX = Path(os.environ["SONBAL_PREFIX"])
SONBAL = PREFIX / "bin/sonbal"
# Programs and plugins that only tests use.
FIXTURES = PREFIX / "libexec/sonbal-tests"
SOURCE = Path(__file__).resolve().parents[3]
SANITIZED = bool(os.environ.get("SONBAL_SANITIZED"))
# `./dev soak` runs the tests that are marked `soak` at their full size.
FULL = bool(os.environ.get("SONBAL_FULL"))
NOBODY = 65534
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")


def cap_resources(mib):
    """Processor time, unlike the clock, does not depend on what else the machine is doing."""
    instrumented = SANITIZED or os.environ.get("FLAVOUR") == "coverage"
    seconds = 30 if instrumented else 5
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    if not SANITIZED:  # Shadow memory would count.
        resource.setrlimit(resource.RLIMIT_DATA, (mib << 20, mib << 20))


class Server(Client):
    """A running sonbal, and a client on its standard input and output."""

    def __init__(self, command, log_path, revision, **options):
        super().__init__(revision)
        self.log_path = log_path
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
        with open(log_path, "wb") as log:
            self.process = subprocess.Popen(command, stderr=log, **options)
        self.pid = self.process.pid

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, message):
        self.write(json.dumps(message).encode() + b"\n")

    def receive(self):
        line = self.process.stdout.readline()
        assert line, f"the server closed its output; its log:\n{self.log}"
        return json.loads(line)

    def wait(self):
        return self.process.wait(timeout=20)

    def close(self):
        """Stops the server if it still runs, which must then exit cleanly."""
        running = self.process.poll() is None
        try:
            self.process.terminate()
            assert self.wait() == 0 or not running, self.log
        finally:
            self.process.kill()
            for stream in filter(None, [self.process.stdin, self.process.stdout]):
                try:
                    stream.close()
                except BrokenPipeError:
                    pass
        assert not SANITIZER_REPORT.search(self.log), self.log


class Machine:
    """Has a home, a configuration folder, a state folder and a workspace (`root`)."""

    def __init__(self, unprivileged=False):
        self.switch_user = unprivileged and os.geteuid() == 0
        self.folder = Path(tempfile.mkdtemp(prefix="sonbal-test-")).resolve()
        self.folder.chmod(0o755)
        self.home = self.folder / "home"
        self.config = self.folder / "config"
        self.state = self.folder / "state"
        self.root = self.folder / "project"
        for folder in self.home, self.config, self.root:
            folder.mkdir()
        self.environment = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "SONBAL_CONFIG_DIR": str(self.config),
            "SONBAL_STATE_DIR": str(self.state),
        }
        if os.environ.get("SONBAL_SANITIZED") == "tsan":
            suppressions = Path(__file__).with_name("tsan.supp")
            self.environment["TSAN_OPTIONS"] = f"suppressions={suppressions}"
        self.servers = []
        self.cap_mib = None

    def configure(self, name, **settings):
        """Saves NAME.json in one step, as an editor does."""
        draft = self.config / "draft"
        draft.write_text(json.dumps(settings, indent=2))
        draft.rename(self.config / f"{name}.json")

    def give_to_user(self):
        """Makes the files that the test wrote the unprivileged user's."""
        if self.switch_user:
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", self.folder], check=True)

    def options(self, env=None, **options):
        """What subprocess needs to run a program as this machine's user."""
        self.give_to_user()
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if self.switch_user else {}
        if self.cap_mib:
            options.setdefault("preexec_fn", lambda: cap_resources(self.cap_mib))
        return {"cwd": self.root, "env": {**self.environment, **(env or {})}, **user, **options}

    def sonbal(self, *arguments, **options):
        """Runs a sonbal command to its end."""
        stdin = {} if "input" in options else {"stdin": subprocess.DEVNULL}
        options = {"capture_output": True, "text": True, "timeout": 90, **stdin, **options}
        done = subprocess.run([SONBAL, *arguments], **self.options(**options))
        assert not SANITIZER_REPORT.search(str(done.stderr)), done.stderr
        return done

    def serve(self, *arguments, revision=LEGACY[-1], launcher=(SONBAL,), **options):
        """Starts a server. `launcher` is the command that goes before the arguments."""
        log_path = self.folder / f"server-{len(self.servers)}.log"
        server = Server([*launcher, *arguments], log_path, revision, **self.options(**options))
        self.servers.append(server)
        return server

    def ready(self, *arguments, **options):
        """Starts a server on stdio and takes a token for the workspace."""
        server = self.serve(*arguments, **options)
        server.rotate(self.root)
        return server

    def close(self):
        try:
            for server in self.servers:
                server.close()
        finally:
            for server in self.servers:
                server.process.kill()
            shutil.rmtree(self.folder, ignore_errors=True)
