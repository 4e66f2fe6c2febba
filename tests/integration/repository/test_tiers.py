"""scripts/check-includes, which keeps the includes pointing one way."""

import subprocess

import pytest

from support.machine import SOURCE

TIERS = "# Lowest first.\nruntime/base\nruntime/keeper\n\nhost/core/work\nhost/layers/events\n"


def check(tree):
    script = SOURCE / "scripts/check-includes"
    return subprocess.run(["sh", script], cwd=tree, capture_output=True, text=True)


def check_one(tree, file, header):
    for folder in ["helpers", "sdk", "plugins", "runtime", "host", file.rpartition("/")[0]]:
        (tree / folder).mkdir(parents=True, exist_ok=True)
    (tree / "tiers.txt").write_text(TIERS)
    (tree / file).write_text(f"#include <stdio.h>\n#include {header}\n")
    return check(tree)


def test_the_source_follows_its_tiers():
    result = check(SOURCE)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("file", ["host/core/work/a.c", "host/layers/events/a.h", "host/main.c"])
def test_an_include_may_point_down_or_stay_in_its_folder(tmp_path, file):
    assert check_one(tmp_path, file, '"host/core/work/work.h"').returncode == 0


@pytest.mark.parametrize(
    "file, header, complaint",
    [
        ("host/core/work/a.c", '"host/layers/events/events.h"', ":2: host/layers/events/events.h is"),
        ("host/core/work/a.h", "<host/layers/events/events.h>", "in a higher tier"),
        ("host/core/work/a.c", '"host/layers.h"', "in a higher tier"),
        ("runtime/base/a.c", '"runtime/keeper/keeper.h"', "in a higher tier"),
        ("host/core/work/a.c", '"../../layers/events/events.h"', "is a relative path"),
        ("host/layers/new/a.c", "<string.h>", "host/layers/new is not in tiers.txt"),
        ("runtime/keeper/a.c", '"host/core/work/work.h"', "runtime/ may not include"),
        ("plugins/http/a.c", '"runtime/base/io.h"', "plugins/ may not include"),
        ("sdk/support/a.c", '"plugins/net/loop.h"', "sdk/ may not include"),
    ],
)
def test_an_include_that_points_up_is_named(tmp_path, file, header, complaint):
    result = check_one(tmp_path, file, header)
    assert result.returncode != 0
    assert result.stderr.startswith(file + ":") and complaint in result.stderr
