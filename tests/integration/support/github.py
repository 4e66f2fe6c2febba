"""A stand-in for GitHub's API. gh reaches it on a Unix socket, and so can reach nothing else."""

import io
import json
import os
import socketserver
import threading
import zipfile
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import pytest

from .sandbox import CANARY, put

HOST = "github.localhost"
API = f"http://api.{HOST}"
REPOSITORY = "/repos/octo/app"
CURRENT_GH = os.environ.get("SONBAL_CURRENT_GH", "")
# For a test's `release` parameter: Debian's gh, and the one that ./dev test installs.
needs_current_gh = pytest.mark.skipif(not CURRENT_GH, reason="the current gh needs micromamba")
RELEASES = [
    pytest.param("/usr/bin/gh", id="debian"),
    pytest.param(CURRENT_GH, id="current", marks=needs_current_gh),
]


def pull_request(branch):
    return {
        "id": "PR_7",
        "number": 7,
        "state": "OPEN",
        "title": f"Work on {branch}",
        "url": f"http://{HOST}/octo/app/pull/7",
        "headRefName": branch,
        "headRepository": {"name": "app"},
        "headRepositoryOwner": {"login": "octo"},
        "isCrossRepository": False,
    }


def graphql(query, variables):
    if "PullRequestForBranch" in query:
        nodes = [] if variables["states"] else [pull_request(variables["headRefName"])]
        return {"repository": {"pullRequests": {"nodes": nodes}}}
    if "PullRequestByNumber" in query:
        return {"repository": {"pullRequest": pull_request("theirs")}}
    if "createPullRequest" in query:
        return {"createPullRequest": {"pullRequest": pull_request("new")}}
    if "createIssue" in query:
        return {"createIssue": {"issue": {"url": f"http://{HOST}/octo/app/issues/1"}}}
    if "UserCurrent" in query:
        return {"viewer": {"login": "octo"}}
    if "RepositoryReleaseByTag" in query:
        return {"repository": {"release": None}}
    repository = {
        "id": "R_1",
        "databaseId": 1,
        "name": "app",
        "owner": {"login": "octo"},
        "hasIssuesEnabled": True,
        "viewerPermission": "WRITE",
        "defaultBranchRef": {"name": "main"},
    }
    return {"repository": repository, "repo_000": repository}


def artifact():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("deep/report.txt", "the report")
    return archive.getvalue()


RESOURCES = {
    f"{REPOSITORY}/releases/tags/v1": {
        "tag_name": "v1",
        "upload_url": f"{API}/uploads{{?name,label}}",
        "assets": [{"name": "app.bin", "url": f"{API}/asset", "size": 9, "state": "uploaded"}],
    },
    "/user-attachments/assets": {"url": f"https://{HOST}/user-attachments/assets/1"},
    "/asset": b"the asset",
    f"{REPOSITORY}/actions/runs/5/artifacts": {
        "artifacts": [{"name": "logs", "archive_download_url": f"{API}/artifact"}]
    },
    "/artifact": artifact(),
}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, body))
        path = urlsplit(self.path).path
        status, reply = 200, RESOURCES.get(path, {"path": path})
        if self.headers.get("Authorization") != f"token {self.server.token}":
            status, reply = 401, {"message": "Bad credentials"}
        elif path == "/graphql":
            request = json.loads(body)
            reply = {"data": graphql(request["query"], request.get("variables", {}))}
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", f"application/{'octet-stream' if data is reply else 'json'}")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass


class GitHub(socketserver.ThreadingUnixStreamServer):
    """Logs the machine's user in to it, with the canary for a token."""

    daemon_threads = True

    def __init__(self, machine, token=CANARY):
        socket = machine.folder / "github.socket"
        super().__init__(str(socket), Handler)
        socket.chmod(0o777)
        self.requests = []
        self.token = token
        settings = f"http_unix_socket: {socket}\ntelemetry: disabled\n"
        self.config = put(machine.home / ".config/gh/config.yml", settings)
        login = f"{HOST}:\n  oauth_token: {token}\n  user: octo\n  git_protocol: https\n"
        put(machine.home / ".config/gh/hosts.yml", login)
        machine.environment["GH_HOST"] = HOST
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def sent(self):
        """Each request's address and body, as one text."""
        return "\n".join(f"{path} {body.decode(errors='replace')}" for _, path, body in self.requests)
