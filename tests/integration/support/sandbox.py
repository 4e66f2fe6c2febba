"""Setting up a sandboxed server, and files for it to find."""

import json
import subprocess

from .machine import SONBAL
from .processes import wait_for_file, wait_until

CANARY = "canary-5d1f0c"


def rule(capability, effect, *match):
    return {"capability": capability, "effect": effect, "match": [str(each) for each in match]}


def put(path, text=CANARY):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def project_file(folder, **settings):
    return put(folder / ".sonbal/sandbox.json", json.dumps({"enabled": True, **settings}))


def sandboxed(machine, *rules, **settings):
    """A server with the sandbox on, and a token for the workspace."""
    machine.configure("sandbox", enabled=True, rules=list(rules), **settings)
    return machine.ready()


def passes(server, script):
    """The output of a script that must succeed."""
    result = server.sh("set -e; " + script)
    assert result.get("exit_code") == 0, result.text
    return result.out


def prints(server, script):
    """The output of a script that must run, and in which reading a hidden file may fail."""
    result = server.sh(script)
    assert result["status"] == "exited" and CANARY not in result.err, result.text
    return result.out


def fails(server, *scripts):
    """Each script must fail, and show no canary."""
    lines = (f"if ({script}) 2>&1; then echo 'PASSED {n}'; fi" for n, script in enumerate(scripts))
    output = passes(server, "\n".join(lines))
    assert "PASSED" not in output and CANARY not in output, output
    assert "not found" not in output and "Syntax error" not in output, output


def waiting_for_cover(server, secret):
    """A running job that ends well once the file has been replaced and is covered again."""
    script = 'echo > ready; until [ -e replaced ] && [ -L "$0" ]; do sleep 0.01; done'
    job = server.start("sh", "-c", script, str(secret))
    wait_until(lambda: server.read("ready")["status"] == "ok", "the job to start")
    return job


def assert_covered_again(server, secret, job):
    """For a secret one folder down. No call is made meanwhile, which would mend the cover too."""
    root = secret.parents[1]
    put(root / "draft").rename(secret)
    put(root / "replaced")
    assert server.finish(job)["exit_code"] == 0


def git(machine, *arguments, cwd=None):
    """Runs git outside the sandbox, as the machine's user."""
    identity = ["-c", "user.name=Host", "-c", "user.email=host@example.net"]
    options = machine.options(cwd=cwd or machine.root, capture_output=True, text=True)
    return subprocess.run(["git", *identity, *map(str, arguments)], check=True, **options).stdout


def committed(machine, files):
    """Makes the root a repository with one commit of these files, in which commands can commit too."""
    put(machine.home / ".gitconfig", "[user]\nname = A\nemail = a@example.net\n")
    for name, text in files.items():
        put(machine.root / name, text)
    for arguments in ["init", "-q"], ["add", "-A"], ["commit", "-qm", "first"]:
        git(machine, *arguments)


def with_inotify_limit(name, value):
    """The limit is lowered in a user namespace of the test's own, and so for that server alone."""
    script = f'echo {value} > /proc/sys/user/max_inotify_{name} && exec "$0" "$@"'
    return ["unshare", "--map-root-user", "sh", "-c", script, SONBAL]


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def replace_folder_of_next_life(machine, folder):
    """Waits until a command has made the folder `alive`, and has the sandbox end that command."""
    wait_for_file(machine.root / "alive")
    (machine.root / "alive").rename(folder)
