"""The publishers' schemas. They are not part of this project: SONBAL_SCHEMAS names their folder."""

import functools
import json
import os
from pathlib import Path

import jsonschema

FOLDER = os.environ.get("SONBAL_SCHEMAS") or None


@functools.cache
def load(name):
    """The parsed file, or None when the schemas are not at hand."""
    return json.loads((Path(FOLDER) / name).read_text()) if FOLDER else None


@functools.cache
def mcp_validator(revision, definition):
    schema = load(f"mcp-{revision}.json")
    section = "$defs" if "$defs" in schema else "definitions"
    schema = {**schema, "$ref": f"#/{section}/{definition}"}
    return jsonschema.validators.validator_for(schema)(schema)


def check_mcp(revision, definition, value):
    if load(f"mcp-{revision}.json"):
        mcp_validator(revision, definition).validate(value)
