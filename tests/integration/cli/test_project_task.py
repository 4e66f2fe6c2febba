"""Real projects, from `sonbal init` to a TypeScript client that mends their failing tests."""

import functools
import http.server
import io
import json
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest

from support.clients import NODE, script
from support.project import init, output_of, populate, serving
from support.sandbox import CANARY, git, put, rule
from support.web import endpoint_of


def commit(machine, files):
    populate(machine.root, files)
    git(machine, "init", "-q")
    git(machine, "add", ".")
    git(machine, "commit", "-qm", "Start")


def mend(machine, printed, client, path, tests, failure, **where):
    """Starts the server as `init` said to, unless `where` has a URL."""
    entry = json.loads(printed[printed.index('{\n  "mcpServers"') :])["mcpServers"]["project"]
    source = (machine.root / path).read_text()
    task = {"path": path, "wrong": "a - b", "right": "a + b", "tests": tests}
    command = [entry["command"], *entry["args"]]
    report = script(machine, "project-task.mjs", client, command=command, **task, **where)
    assert path in report["names"] and report["source"] == source
    assert not report["before"]["passed"] and failure in report["before"]["output"], report
    assert report["after"]["passed"], report
    assert git(machine, "status", "--porcelain") == f" M {path}\n"


def make_wheel(path, files):
    name, version = path.name.split("-")[:2]
    files = {
        **files,
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        for file, text in files.items():
            folder = "" if file.endswith((".py", ".pth")) else f"{name}-{version}.dist-info/"
            wheel.writestr(folder + file, text)


@pytest.fixture
def wheels(machine):
    """A folder that is served on loopback, its URL, and a rule that lets the sandbox reach it."""
    folder = machine.folder / "wheels"
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        rules = [rule("sandbox_network", "allow", address)]
        machine.configure("sandbox", enabled=False, rules=rules)
        yield folder, f"http://{address}/"
        server.shutdown()


BACKEND = """
import shutil
def build_editable(folder, config_settings=None, metadata_directory=None):
    return shutil.copy("dist/calc-1-py3-none-any.whl", folder).rpartition("/")[2]
build_wheel = build_editable
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[dependency-groups]
dev = ["grouped"]
"""


def test_python(machine, wheels):
    folder, url = wheels
    scripts = "[console_scripts]\ngreet = seven:main\n"
    seven = {"seven.py": "VALUE = 7\ndef main(): print('hi')", "entry_points.txt": scripts}
    make_wheel(folder / "seven-1-py3-none-any.whl", seven)
    make_wheel(folder / "grouped-1-py3-none-any.whl", {"grouped.py": ""})
    make_wheel(machine.root / "dist/calc-1-py3-none-any.whl", {"installed.py": ""})
    tests = "import unittest, calc, grouped, installed, seven\nclass T(unittest.TestCase):\n"
    files = {
        ".gitignore": "__pycache__\n",
        "requirements.txt": f"--no-index\r\n--find-links {url}\r\nseven",
        "pyproject.toml": PYPROJECT,
        "backend.py": BACKEND,
        "calc.py": "def add(a, b):\n    return a - b\n",
        "test_calc.py": tests + "    def test(self): assert calc.add(3, 4) == seven.VALUE\n",
    }
    commit(machine, files)
    printed = init(machine).stdout
    assert "(Python)" in printed and "Successfully installed" in printed
    mend(machine, printed, "sdk", "calc.py", "python -m unittest", "AssertionError")
    server = serving(machine)
    assert output_of(server, "which greet") == f"{machine.root}/.sonbal/env/venv/bin/greet\n"
    # As an application, which has no way to be built, it gets what it depends on.
    make_wheel(folder / "needed-1-py3-none-any.whl", {"needed.py": ""})
    make_wheel(folder / "extra-1-py3-none-any.whl", {"extra.py": ""})
    application = '[project]\ndependencies = ["needed"]\noptional-dependencies.test = ["extra"]\n'
    put(machine.root / "pyproject.toml", "\ufeff" + application)
    assert "Successfully installed" in init(machine).stdout
    output_of(server, "python " + put(machine.root / "all.py", "import needed, extra, grouped").name)


@pytest.mark.skipif(not NODE, reason="needs Node.js")
def test_node(machine):
    programs = Path(NODE).resolve().parent
    machine.configure("sonbal", path=[str(programs), "/usr/bin", "/bin"])
    machine.configure("sandbox", enabled=False, rules=[rule("fs_read", "allow", programs.parent)])
    secret = put(machine.home / "secret")
    package = {
        "package.json": json.dumps({"name": "seven", "version": "1.0.0", "bin": "greet.js"}),
        "index.js": "module.exports = 7;",
        "greet.js": "#!/usr/bin/env node\nconsole.log('hi');",
    }
    with tarfile.open(machine.root / "seven.tgz", "w:gz") as archive:
        for name, text in package.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    scripts = {"test": "node --test", "postinstall": f"cat {secret} || echo confined"}
    check = "require('assert').equal(require('./calc').add(3, 4), require('seven'))"
    files = {
        ".npmrc": "offline=true\nupdate-notifier=false\n",
        "package.json": json.dumps({"dependencies": {"seven": "file:seven.tgz"}, "scripts": scripts}),
        "calc.js": "exports.add = (a, b) => a - b;\n",
        "calc.test.js": f"require('node:test')('adds', () => {check});\n",
    }
    commit(machine, files)
    printed = init(machine).stdout
    assert "(Node)" in printed and "\nconfined\n" in printed and CANARY not in printed
    mend(machine, printed, "client", "calc.js", "npm test", "ERR_ASSERTION")
    assert output_of(serving(machine), "which seven") == f"{machine.root}/node_modules/.bin/seven\n"


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_c(machine, transport):
    files = {
        ".gitignore": "check\n",
        "Makefile": "test: check\n\t./check\ncheck: calc.c check.c\n\tcc -o $@ $^\n",
        "calc.c": "int add(int a, int b) { return a - b; }\n",
        "check.c": "#include <assert.h>\nint add(int, int);\nint main() { assert(add(3, 4) == 7); }\n",
    }
    commit(machine, files)
    printed = init(machine).stdout
    assert "(C)" in printed
    where = {}
    if transport == "http":
        endpoint = endpoint_of(machine, machine.serve("run", "--http", "--port", "0"))
        where = {"url": endpoint.url, "token": endpoint.token}
    mend(machine, printed, "sdk", "calc.c", "make test", "Assertion", **where)
    output_of(serving(machine), "./check")
