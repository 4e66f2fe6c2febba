"""`sonbal init` installs what a lock file pins, with its own tool, or nothing."""

import shutil
import subprocess

import pytest

from support.machine import SOURCE
from support.origins import Origin, allow
from support.project import init, output_of, populate, serving
from support.sandbox import git, put, rule
from test_project_task import make_wheel

# A lock file, the file that it belongs to, and how its tool must be run.
LOCKS = [
    ("uv.lock", "pyproject.toml", "uv sync --frozen"),
    ("poetry.lock", "pyproject.toml", "poetry install"),
    ("pdm.lock", "pyproject.toml", "pdm sync"),
    ("Pipfile.lock", "Pipfile", "pipenv sync"),
    ("pylock.toml", "app.py", "uv pip install --python .sonbal/env/venv -r pylock.toml"),
    ("pylock.dev.toml", "app.py", "uv pip install --python .sonbal/env/venv -r pylock.dev.toml"),
    ("package-lock.json", "package.json", "npm ci"),
    ("npm-shrinkwrap.json", "package.json", "npm ci"),
    ("pnpm-lock.yaml", "package.json", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "package.json", "yarn install --frozen-lockfile"),
    ("bun.lock", "package.json", "bun install --frozen-lockfile"),
    ("bun.lockb", "package.json", "bun install --frozen-lockfile"),
    ("Cargo.lock", "Cargo.toml", "cargo fetch --locked"),
    ("go.sum", "go.mod", "go mod download -x -modfile=/tmp/"),
]


def stand_in(folder, name, script=""):
    put(folder / name, f'#!/bin/sh\necho "ran {name} $*"\n{script}\n').chmod(0o755)


@pytest.fixture
def programs(machine):
    """The whole of PATH: what the scripts need, and stand-ins for the tools that install anything."""
    folder = machine.root / "programs"
    for name in "python3", "npm":
        stand_in(folder, name)
    for name in "grep", "rm", "cp", "mktemp":
        (folder / name).symlink_to(shutil.which(name))
    machine.configure("sonbal", path=[str(folder)])
    return folder


@pytest.mark.parametrize("lock, manifest, line", LOCKS)
def test_a_lock_file_is_installed_by_its_own_tool_or_not_at_all(machine, programs, lock, manifest, line):
    tool = line.split()[0]
    populate(machine.root, {lock: "", manifest: ""})
    (programs / tool).unlink(missing_ok=True)
    # Go's own installer puts it here, and Sonbal would find that one first.
    machine.configure("sandbox", enabled=False, rules=[rule("fs_read", "deny", "/usr/local/go")])
    done = machine.sonbal("init")
    assert done.returncode == 1 and f"from {lock}, because there is no {tool} on PATH" in done.stderr
    assert "ran " not in done.stdout and "mcpServers" in done.stdout
    stand_in(programs, tool)
    assert f"ran {line}" in init(machine).stdout


def test_package_json_chooses_between_lock_files(machine, programs):
    stand_in(programs, "yarn")
    populate(machine.root, {"package.json": "{}", "yarn.lock": "", "package-lock.json": ""})
    assert "ran yarn install" in init(machine).stdout
    put(machine.root / "package.json", '\ufeff{"packageManager": "npm@10.0.0"}\r\n')
    assert "ran npm ci" in init(machine).stdout


def test_yarn_1_is_not_given_a_later_yarns_lock_file(machine, programs):
    populate(machine.root, {"package.json": "{}", "yarn.lock": "__metadata:\r\n  version: 8\r\n"})
    for version, status in ("1.22.22", 1), ("4.1.0", 0):
        put(programs / "yarn", f'#!/bin/sh\n[ $1 = --version ] && echo {version} || echo "ran $*"').chmod(0o755)
        done = machine.sonbal("init")
        assert (done.returncode, "ran install --immutable" in done.stdout) == (status, status == 0)


def test_a_lock_file_that_init_cannot_use_stops_the_install(machine, programs):
    populate(machine.root, {"pyproject.toml": "", "pixi.lock": "", "yarn.lock": "", "web/package.json": "{}"})
    git(machine, "init", "-q")
    for folder, cause in (".", "does not run pixi"), ("web", f"{machine.root}/yarn.lock may pin"):
        done = machine.sonbal("init", "--cwd", folder)
        assert done.returncode == 1 and cause in done.stderr and "Installing" not in done.stdout


def test_a_tool_in_the_home_is_opened_alone(machine, programs):
    populate(machine.root, {"pyproject.toml": "", "poetry.lock": ""})
    environment = machine.home / ".local/share/pipx/venvs/poetry"
    put(environment / "pyvenv.cfg", "its own files\n")
    private = put(machine.home / ".local/bin/private", "its neighbour\n")
    stand_in(environment / "bin", "poetry", f"grep -hs its {private} {environment}/pyvenv.cfg || true")
    private.with_name("poetry").symlink_to(environment / "bin/poetry")
    printed = init(machine, "--yes").stdout
    assert "its own files" in printed and "its neighbour" not in printed


@pytest.fixture
def uv(machine):
    """The real uv, where its installer puts it."""
    found = subprocess.check_output([SOURCE / "scripts/conda-program", "uv", "uv"], text=True).strip()
    if not found:
        pytest.skip("uv needs micromamba")
    (machine.home / ".local/bin").mkdir(parents=True)
    return shutil.copy(found, machine.home / ".local/bin")


@pytest.mark.parametrize("lock", ["uv.lock", "pylock.toml"])
def test_uv_installs_the_pinned_version_and_not_the_newest(machine, uv, lock):
    with Origin(machine.folder / "index", "127.0.0.1") as index:

        def publish(name, version):
            wheel = index.folder / name / f"{name}-{version}-py3-none-any.whl"
            make_wheel(wheel, {f"{name}.py": f"print('{name} {version}')"})

        project = f"""
            [project]
            name = "app"
            version = "1"
            requires-python = ">=3.8"
            dependencies = ["seven"]
            optional-dependencies.test = ["extra"]
            [[tool.uv.index]]
            url = "{index.url}"
            default = true
        """
        populate(machine.root, {"pyproject.toml": project, "show.py": "import seven, extra"})
        publish("seven", "1.0.0")
        publish("extra", "1.0.0")
        options = machine.options(env={"UV_PYTHON_DOWNLOADS": "never"}, check=True)
        subprocess.run([uv, "export", "-q", "--all-extras", "-o", "pylock.toml"], **options)
        (machine.root / ({"uv.lock", "pylock.toml"} - {lock}).pop()).unlink()
        pinned = (machine.root / lock).read_bytes()
        publish("seven", "1.1.0")
        entry = {"networkAccess": "DEFAULT_BLOCKED", "rules": [allow(index.target)]}
        machine.configure("sandbox", enabled=False, workspaces={str(machine.root): entry})
        init(machine, "--yes")
    assert output_of(serving(machine), "python show.py") == "seven 1.0.0\nextra 1.0.0\n"
    assert (machine.root / lock).read_bytes() == pinned and not (machine.root / ".venv").exists()
