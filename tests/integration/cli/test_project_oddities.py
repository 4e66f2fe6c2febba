"""The project's commands, with names, text and settings that are out of the ordinary."""

import json
import os

from support.events import events
from support.host_tools import await_question, grant, succeeds
from support.project import init, locked, populate, serving
from support.sandbox import CANARY, put


def test_a_dotenv_in_a_folder_that_starts_with_a_tilde_is_hidden(machine):
    populate(machine.root, {"~old/.env": CANARY})
    init(machine)
    assert serving(machine).run("cat", "./~old/.env")["exit_code"] == 1


def test_init_does_not_claim_to_write_settings_for_a_root_that_json_cannot_name(machine):
    root = put(machine.root / os.fsdecode(b"caf\xe9/main.py"), "").parent
    done = machine.sonbal("init", "--yes", "--no-install", "--cwd", root, errors="replace")
    assert done.returncode == 1 and "not UTF-8; rename" in done.stderr
    assert not (machine.config / "sandbox.json").exists()


def test_a_json_report_cannot_steer_a_terminal(machine):
    text = "\u009b2K\u202e"
    grant(machine, "deploy", "true", "--ask")
    locked(machine).begin_call("run_process", argv=["deploy", text])
    await_question(machine)
    printed = succeeds(machine, "approvals", "--json")
    assert printed.isascii() and text in json.loads(printed)[0]["argv"]


def test_release_keeps_no_event_log_when_that_is_off(machine):
    machine.configure("sonbal", event_log=False)
    grant(machine, "deploy", "true")
    assert "Removed deploy" in succeeds(machine, "release", "--yes")
    assert events(machine) == []
