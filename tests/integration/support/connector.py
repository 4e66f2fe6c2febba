"""A connector of a few lines, built for one test."""

import subprocess

from .machine import PREFIX

TEXT = """#include <sonbal/connector.h>
static enum sonbal_result start(const struct sonbal_host *h, const struct sonbal_settings *s, void **p)
{ return SONBAL_OK; }
static void reply(void *state, const struct sonbal_output *output) {}
%s
SONBAL_CONNECTOR(.start = start, .on_reply = reply, %s);
"""


def compile_connector(machine, members, definitions=""):
    """It does nothing but what `members` of its descriptor add. Returns its path."""
    plugin = machine.folder / "compiled.so"
    command = ["cc", "-xc", "-shared", "-fPIC", f"-I{PREFIX}/include", "-o", plugin, "-"]
    subprocess.run(command, input=TEXT % (definitions, members), text=True, check=True)
    return plugin
