"""Commands run the programs that the user's shell would, or fail and say why."""

import json
import subprocess

import pytest

from support.project import init, output_of, populate, serving
from support.sandbox import CANARY, put, rule

SYSTEM = "/usr/bin:/bin"
MISE = ".local/share/mise"


def program(path, script):
    put(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path


def install(prefix, name="node"):
    """A program that needs the rest of its installation, and prints that folder's name."""
    put(prefix / "lib/version", prefix.name + "\n")
    return program(prefix / "bin" / name, f"cat {prefix}/lib/version")


def set_up(machine, *folders, **variables):
    """Runs init in the user's shell, and starts the server as a client does, without its PATH."""
    path = ":".join([*(str(machine.home / folder) for folder in folders), SYSTEM])
    done = init(machine, "--yes", "--no-install", "--shell", env={"PATH": path, **variables})
    return serving(machine), done


def opened(machine):
    path = machine.config / "sandbox.json"
    entries = json.loads(path.read_text()).get("workspaces", {}).values() if path.exists() else []
    rules = [each for entry in entries for each in entry.get("rules", []) if each["effect"] == "allow"]
    return [path.removeprefix(f"{machine.home}/") for each in rules for path in each["match"]]


@pytest.fixture
def mise(machine):
    for version in "18.1.0", "22.1.0", "24.0.0":
        install(machine.home / MISE / "installs/node" / version)
    (machine.home / MISE / "installs/node/22").symlink_to("./22.1.0")
    program(machine.home / MISE / "shims/node", "exit 9")
    put(machine.home / ".config/mise/config.toml", f'[env]\nKEY = "{CANARY}"\n[tools]\nnode = "22"\n')


@pytest.mark.parametrize("folder", ["installs/node/22/bin", "shims"])
def test_a_managers_version_runs_and_the_project_can_choose_another(machine, mise, folder):
    server, _ = set_up(machine, f"{MISE}/{folder}")
    assert output_of(server, "node") == "22.1.0\n" and opened(machine) == [f"{MISE}/installs/node"]
    for name, text, version in [
        (".nvmrc", "v18\n", "18.1.0"),
        (".tool-versions", "\ufeffpython 3\r\nnodejs   24 # new", "24.0.0"),
        ("mise.toml", '[tools]\n"node" = { version = "18.1" }\n', "18.1.0"),
    ]:
        put(machine.root / name, text)
        assert output_of(serving(machine), "node") == version + "\n"


@pytest.mark.parametrize("folder", ["installs/maven/3.9/apache-maven/bin", "shims"])
def test_a_managers_other_tools_run_from_wherever_it_unpacked_them(machine, mise, folder):
    install(machine.home / MISE / "installs/maven/3.9/apache-maven", "mvn")
    put(machine.home / ".tool-versions", "maven 3.9\n")
    server, _ = set_up(machine, f"{MISE}/{folder}")
    assert output_of(server, "mvn") == "apache-maven\n"


def test_voltas_version_is_the_one_in_its_own_member_of_package_json(machine):
    for version in "18.1.0", "22.1.0":
        install(machine.home / ".volta/tools/image/node" / version)
    program(machine.home / ".volta/bin/volta-shim", "exit 9")
    put(machine.home / ".volta/tools/user/platform.json", json.dumps({"node": {"runtime": "22.1.0"}}))
    assert output_of(set_up(machine, ".volta/bin")[0], "node") == "22.1.0\n"
    manifest = {"keywords": ["volta"], "engines": {"node": "22"}, "volta": {"node": "18.1.0"}}
    put(machine.root / "package.json", "\ufeff" + json.dumps(manifest))
    assert output_of(serving(machine), "node") == "18.1.0\n"


def test_a_toolchain_that_is_not_open_fails_and_the_systems_does_not_run(machine, mise):
    path = {"PATH": f"{machine.home}/{MISE}/shims:{SYSTEM}"}
    init(machine, "--shell", env=path)
    server = serving(machine)
    result = server.sh("node --version")
    assert (result["exit_code"], result.out) == (127, "") and "sonbal init" in result.err
    init(machine, "--yes", env=path)
    assert output_of(server, "node") == "22.1.0\n"
    put(machine.root / ".tool-versions", "node 20\n")
    assert ".tool-versions asks for 20, which is not installed" in serving(machine).sh("node").err
    (machine.root / ".tool-versions").unlink()
    machine.configure("sandbox", enabled=False, rules=[rule("fs_read", "deny", f"~/{MISE}")])
    assert output_of(serving(machine), "which node") == "/usr/bin/node\n"


def test_programs_are_followed_through_links_and_scripts_and_their_neighbours_stay_closed(machine):
    home = machine.home
    put(home / "bin/private")
    put(home / "Downloads/private")
    (home / "bin/node").symlink_to(install(home / "Downloads/node-v22-linux"))
    install(home / ".sdk/go", "go")
    program(home / "bin/go", 'exec "$HOME/.sdk/go/bin/go" --key ~/bin/private "$@"')
    install(home / ".fnm/node-versions/v9/installation", "yarn")
    (machine.folder / "multishell").symlink_to(home / ".fnm/node-versions/v9/installation")
    install(home / "jdk", "java")
    server, _ = set_up(machine, "bin", machine.folder / "multishell/bin", JAVA_HOME=str(home / "jdk"))
    assert output_of(server, "node; go; yarn; $JAVA_HOME/bin/java") == "node-v22-linux\ngo\ninstallation\njdk\n"
    assert CANARY not in output_of(server, "grep -rh '' ~")


def test_the_system_program_never_runs_in_place_of_the_users_own(machine):
    (machine.home / ".local/bin").mkdir(parents=True)
    (machine.home / ".local/bin/tac").symlink_to(install(machine.home / ".local/pipx/tac", "tac"))
    script = program(machine.home / ".local/bin/nl", f"echo mine # {CANARY}")
    (script.parent / "fold").symlink_to(program(machine.home / "dotfiles/fold", f"# {CANARY}"))
    program(machine.home / "late/expand", "echo mine")
    done = init(machine, "--yes", "--shell", env={"PATH": f"{script.parent}:{SYSTEM}:{machine.home}/late", "CFLAGS": "-O3"})
    server = serving(machine)
    assert output_of(server, "tac; echo $CFLAGS | expand") == "tac\n-O3\n"
    result = server.sh(f"cat {script} {script.parent}/fold; nl")
    assert (result["exit_code"], result.out) == (127, "") and "sonbal allow --read" in result.err
    assert str(script) in done.stderr
    machine.sonbal("allow", "--read", script)
    assert output_of(server, "nl") == "mine\n"


def test_the_systems_python_finds_the_users_packages(machine):
    command = ["/usr/bin/python3", "-m", "site", "--user-site"]
    packages = subprocess.run(command, **machine.options(capture_output=True, text=True)).stdout.strip()
    put(machine.home / packages / "mine.py", "print('mine')")
    assert output_of(set_up(machine)[0], "python3 -c 'import mine'") == "mine\n"


def test_the_python_of_the_projects_own_environment_is_opened(machine):
    store = machine.home / ".local/share/uv/python"
    python = install(store / "cpython-3.13.1-linux-x86_64-gnu", "python3")
    put(machine.root / ".venv/pyvenv.cfg", f"home = {python.parent}\n")
    (machine.root / ".venv/bin").mkdir()
    (machine.root / ".venv/bin/python").symlink_to(python)
    server, _ = set_up(machine)
    assert output_of(server, ".venv/bin/python; python3") == "cpython-3.13.1-linux-x86_64-gnu\n" * 2


def test_a_projects_files_name_no_folder_to_open(machine, mise):
    private = machine.home / "private/versions/3.1"
    python, node = install(private, "python3"), install(private)
    way = "../../../../../private/versions/3.1"
    populate(machine.root, {".nvmrc": way, "mise.toml": f'node = "path:{private}"', ".python-version": str(private)})
    put(machine.root / ".venv/pyvenv.cfg", f"home = {python.parent}\n")
    for link, target in (".venv/bin/python", python), ("bin/node", node), ("linked", node.parent):
        (machine.root / link).parent.mkdir(exist_ok=True)
        (machine.root / link).symlink_to(target)
    server, _ = set_up(machine, f"{MISE}/shims", machine.root / ".venv/bin", machine.root / "bin", machine.root / "linked")
    assert output_of(server, "node; ls ~/private 2>/dev/null || true") == "22.1.0\n"
    assert opened(machine) == [f"{MISE}/installs/node"]


def test_an_installations_own_login_stays_hidden_and_its_registry_applies(machine):
    prefix = machine.home / ".nvm/versions/node/v22.1.0"
    install(prefix)
    put(prefix / "etc/npmrc", f"@acme:registry=https://npm.acme.test/\n//npm.acme.test/:_authToken={CANARY}\n")
    index = {"PIP_INDEX_URL": f"https://me:{CANARY}@pypi.acme.test/"}
    server, done = set_up(machine, prefix / "bin", **index)
    assert "npm.acme.test in" in done.stdout and "pypi.acme.test in $PIP_INDEX_URL" in done.stdout
    found = output_of(server, "node; env; grep -rhs '' ~ || true")
    assert "v22.1.0" in found and "@acme:registry" in found and "PIP_INDEX_URL=https://pypi.acme.test/" in found
    assert CANARY not in found + done.stdout + "".join(each.read_text() for each in machine.state.glob("user-*/*/*.json"))
