"""The tutorial's commands, in its order. The test plays the agent, and a script stands in for its client."""

import re
import subprocess

from support.host_tools import await_question, install
from support.machine import SONBAL, SOURCE
from support.project import command, edit


def test_the_tutorial_goes_from_a_project_to_an_undo(machine):
    page = (SOURCE / "docs/tutorial.md").read_text()
    build, set_up, connect, look, answer, undo = re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S)
    assert build == "./dev install\n"  # The build under test stands for its result.
    install(machine, "claude", "[ $1 = mcp ] || exit 0; shift 6; printf '%s\\n' \"$@\"")
    machine.environment["PATH"] += f":{SONBAL.parent}"

    def typed(block):
        options = machine.options(stdin=subprocess.DEVNULL, capture_output=True, text=True)
        done = subprocess.run(["bash", "-ec", block], **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    printed = typed(set_up).replace(str(SONBAL), "sonbal").replace(str(machine.home), "~")
    assert all(f"  {line}" in printed for line in connect.splitlines())
    machine.root = machine.home / "src/hello"
    server = machine.serve(launcher=typed(connect).splitlines())
    server.initialize()
    edit(server, "hello.sh", "Helo", "Hello")
    assert command(server, "sh hello.sh; cat .env").out == "Hello, world\n"
    assert '+echo "Hello, world"' in typed(look)

    call = server.begin_call("request_access", host="example.com", reason="The user said so.", wait_ms=30_000)
    assert "example.com" in typed(answer.replace("ID", await_question(machine)["id"]))
    assert server.result(call)["status"] == "granted"

    command(server, "rm -rf * .git")
    assert not (machine.root / "notes.txt").exists() and not (machine.root / ".git/HEAD").exists()
    shown = typed(undo)
    assert "Ideas for later" in shown and "?? hello.sh" in shown
    assert "Hello" in (machine.root / "hello.sh").read_text()
