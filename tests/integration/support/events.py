"""Reading a machine's event log."""

import json

from .processes import wait_until


def events(machine, kind=None):
    path = machine.state / "events.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [event for event in map(json.loads, lines) if kind in (None, event["event"])]


def await_event(machine, kind, **fields):
    """The first event of that kind which has those fields."""

    def find():
        found = (each for each in events(machine, kind) if fields.items() <= each.items())
        return next(found, None)

    return wait_until(find, f"a {kind} event with {fields}")


def outcomes(machine):
    """The events other than starts, stops, rotations and connectors' states."""
    routine = "server_started", "server_stopped", "token_rotated", "run_started", "connector_state"
    return [event for event in events(machine) if event["event"] not in routine]
