"""Real programs reach an allowed host, with no setting but the variables that the sandbox sets."""

import hashlib
import json
import os
import re
import socket
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
from support.clients import NODE
from support.origins import REMOTE, Origin, allow, make_certificate
from support.sandbox import rule, sandboxed


@pytest.fixture(params=["http", "https"])
def origin(request, machine, tmp_path):
    """Its certificate is ca.crt in the workspace."""
    certificate = make_certificate(machine.root / "ca.crt")
    with Origin(tmp_path / "site", REMOTE, certificate if request.param == "https" else None) as it:
        yield it


def refused_then_allowed(machine, target, script, rules=()):
    server = sandboxed(machine, *rules)
    refused = server.sh(script, timeout_ms=100000)
    assert refused["exit_code"] != 0 and refused["network_denied"] == [target], refused.text
    machine.configure("sandbox", enabled=True, rules=[*rules, allow(target)])
    allowed = server.sh(script, timeout_ms=100000)
    assert allowed["exit_code"] == 0 and "network_denied" not in allowed, allowed.text
    return allowed


def test_curl_downloads_many_files_whole(machine, origin):
    content = os.urandom(1 << 20)
    (origin.folder / "big").write_bytes(content)
    script = f"curl -fsS --cacert ca.crt --parallel -o 'copy#1' '{origin.url}/big?[1-20]'"
    refused_then_allowed(machine, origin.target, script)
    assert [copy.read_bytes() == content for copy in machine.root.glob("copy*")] == [True] * 20


def test_python_downloads(machine, origin):
    code = f"import urllib.request as r; print(r.urlopen('{origin.url}/hello').read().decode())"
    script = f'SSL_CERT_FILE=ca.crt python3 -c "{code}"'
    assert refused_then_allowed(machine, origin.target, script).out == "hello\n"


def test_yarn_is_told_of_the_proxy_in_its_own_variables(machine):
    machine.configure("sandbox", enabled=True)
    usual, *own = machine.ready().sh("echo $http_proxy $YARN_HTTP_PROXY $YARN_HTTPS_PROXY").out.split()
    assert own == [usual, usual]


def test_git_clones(machine, origin):
    script = """git init -q . && git add hello && git -c user.name=T -c user.email=t@example.com \
        commit -qm Start && git update-server-info"""
    subprocess.run(script, shell=True, check=True, cwd=origin.folder)
    clone = f"git -c http.sslCAInfo=$PWD/ca.crt clone -q {origin.url}/.git copy"
    refused_then_allowed(machine, origin.target, clone)
    assert (machine.root / "copy/hello").read_text() == "hello"


@pytest.mark.skipif(not NODE, reason="needs Node.js")
def test_npm_installs_and_node_fetches(machine, origin, tmp_path):
    install_with_npm(machine, origin, tmp_path)


@pytest.mark.skipif(not NODE, reason="needs Node.js")
def test_npm_installs_from_a_name_under_localhost(machine, tmp_path):
    make_certificate(machine.root / "ca.crt")
    with Origin(tmp_path / "site", "127.0.0.1") as origin:
        origin.target = f"registry.localhost:{origin.port}"
        origin.url = f"http://{origin.target}"
        install_with_npm(machine, origin, tmp_path)


def install_with_npm(machine, origin, tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    manifest = {"name": "greeter", "version": "1.0.0"}
    (package / "package.json").write_text(json.dumps(manifest))
    (package / "index.js").write_text("console.log('greetings')")
    with tarfile.open(origin.folder / "greeter.tgz", "w:gz") as archive:
        archive.add(package, "package")
    digest = hashlib.sha1((origin.folder / "greeter.tgz").read_bytes()).hexdigest()
    version = {**manifest, "dist": {"tarball": f"{origin.url}/greeter.tgz", "shasum": digest}}
    index = {"name": "greeter", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    (origin.folder / "greeter").write_text(json.dumps(index))
    (machine.root / "package.json").write_text("{}")

    toolchain = Path(NODE).resolve().parents[1]
    flags = f"--registry {origin.url} --cafile ca.crt --no-audit --no-fund --no-update-notifier"
    script = f"""PATH={toolchain}/bin:$PATH
        npm install {flags} --fetch-retries 0 --loglevel error greeter >&2 &&
        NODE_EXTRA_CA_CERTS=ca.crt node -e 'require("greeter")
            fetch("{origin.url}/hello").then((reply) => reply.text()).then(console.log)'"""
    rules = [rule("fs_read", "allow", toolchain)]
    assert refused_then_allowed(machine, origin.target, script, rules).out == "greetings\nhello\n"


def answer_ssh(listener, options):
    command = ["/usr/sbin/dropbear", "-i", "-s", "-r", "host"]
    with listener.accept()[0] as connection:
        subprocess.run(command, stdin=connection, stdout=connection, timeout=60, **options)


def test_ssh_gets_through_unchanged(unprivileged):
    """The server knows no such user. Its refusal comes after a whole key exchange."""
    options = unprivileged.options(cwd=unprivileged.home)
    made = subprocess.check_output(["dropbearkey", "-t", "ed25519", "-f", "host"], **options)
    (unprivileged.root / "known").write_bytes(b"* " + re.search(rb"ssh-ed25519 \S+", made)[0])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        target = "git.localhost:%d" % listener.getsockname()[1]
        sshd = threading.Thread(target=answer_ssh, args=[listener, options])
        sshd.start()
        script = f"""export GIT_SSH_COMMAND="ssh -o UserKnownHostsFile=known -o BatchMode=yes"
            git ls-remote ssh://stranger@{target}/repository 2>&1 |
                grep 'Permission denied (publickey'"""
        refused_then_allowed(unprivileged, target, script)
        sshd.join()
