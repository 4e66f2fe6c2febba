"""A repository that the user can reach by a path, by ssh with a key, or by HTTP with a password."""

import base64
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .sandbox import CANARY, git, put
from .sshd import sshd

PROTOCOLS = ["path", "ssh", "http"]


class Handler(BaseHTTPRequestHandler):
    """Checks the password, and leaves the rest to git's own server."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def answer(self):
        body = self.read_body()
        status, head, reply = 401, b"WWW-Authenticate: Basic", b""
        if self.headers["Authorization"] == "Basic " + base64.b64encode(f"me:{CANARY}".encode()).decode():
            path, _, query = self.path.partition("?")
            variables = {
                "PATH": "/usr/bin:/bin", "GIT_PROJECT_ROOT": self.server.folder, "GIT_HTTP_EXPORT_ALL": "1",
                "REMOTE_USER": "me", "REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers["Content-Type"] or "", "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
                "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
            }
            output = subprocess.run(["git", "http-backend"], env=variables, input=body, capture_output=True).stdout
            status, (head, _, reply) = 200, output.partition(b"\r\n\r\n")
        self.wfile.write(b"HTTP/1.1 %d -\r\n%s\r\nContent-Length: %d\r\n\r\n%s" % (status, head, len(reply), reply))

    do_GET = do_POST = answer


@contextmanager
def served(machine, protocol):
    """Makes `machine.remote`, with the project's history, and names it `origin` in the project."""
    machine.remote = machine.folder / "remotes/app.git"
    git(machine, "config", "--global", "user.name", "Robin")
    git(machine, "config", "--global", "user.email", "robin@example.net")
    if not (machine.root / ".git").exists():
        git(machine, "init", "-q", "-b", "main")
        git(machine, "commit", "-q", "--allow-empty", "-m", "Start")
    git(machine, "clone", "-q", "--bare", "--no-local", machine.root, machine.remote)

    def add(url):
        git(machine, "remote", "add", "origin", url)
        git(machine, "fetch", "-q", "origin")
        git(machine, "branch", "-q", "-u", "origin/main")

    if protocol == "path":
        add("../remotes/app.git")
        yield None
    elif protocol == "ssh":
        with sshd(machine, machine.remote.parent) as daemon:
            git(machine, "config", "core.sshCommand", " ".join(daemon.ssh))
            add(f"ssh://{daemon.target}:{daemon.port}{machine.remote}")
            yield daemon
    else:
        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            server.folder = str(machine.remote.parent)
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            try:
                put(machine.home / ".git-credentials", f"http://me:{CANARY}@127.0.0.1:{server.server_port}\n")
                git(machine, "config", "--global", "credential.helper", "store")
                add(f"http://127.0.0.1:{server.server_port}/app.git")
                yield server
            finally:
                server.shutdown()


def remote_refs(machine):
    """Each ref of the remote, and the subject of its commit or tag."""
    lines = git(machine, "for-each-ref", "--format=%(refname) %(subject)", cwd=machine.remote).splitlines()
    return dict(line.removeprefix("refs/").split(" ", 1) for line in lines)


def commit_at_remote(machine, ref, subject, parent="main"):
    """As someone else's push does."""
    commit = git(machine, "commit-tree", "-p", parent, "-m", subject, parent + "^{tree}", cwd=machine.remote)
    git(machine, "update-ref", ref, commit.strip(), cwd=machine.remote)
