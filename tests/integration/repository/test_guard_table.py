"""support/guard_table.py agrees with the sources, the tests and docs/security.md.

`./dev test-guards` does the slow part: it builds without each guard, and runs that guard's test.
"""

import pytest
from support.guard_table import GUARDS
from support.guards import SOURCE, Guard, apply_edits, locate_tests, read_promises, read_sources

PAGE = (SOURCE / "docs/security.md").read_text()
PHRASES = {phrase for guard in GUARDS for phrase in guard.promises}


def untested(page):
    return [each for each in read_promises(page) if not any(phrase in each for phrase in PHRASES)]


def test_every_promise_has_a_test():
    assert untested(PAGE) == [], "quote a phrase of each in the entry of its test, in guard_table.py"


def test_every_quoted_phrase_is_part_of_one_promise():
    promises = read_promises(PAGE)
    counts = {phrase: sum(phrase in promise for promise in promises) for phrase in PHRASES}
    assert {phrase: count for phrase, count in counts.items() if count != 1} == {}


@pytest.mark.parametrize(
    "addition",
    [
        "Promised:\n\n- It [cannot](x.md)\n  `fly`.\n\nNot promised:\n\n- It cannot swim.\n",
        "| | Promised | Not promised |\n|---|---|---|\n| A | It cannot fly. | It cannot swim. |\n",
        "It cannot fly.\n\nIt may swim.\n",
    ],
    ids=["list", "table", "paragraph"],
)
def test_a_new_promise_is_noticed(addition):
    assert untested(f"{PAGE}\n## New\n\n{addition}") == [*untested(PAGE), "It cannot fly."]


def test_every_edit_applies_in_one_place():
    sources, problems = read_sources(SOURCE), []
    for guard in GUARDS:
        try:
            assert all(text != sources[name] for name, text in apply_edits(guard, sources).items())
        except LookupError as error:
            problems.append(str(error))
    assert not problems, "\n".join(problems)


def test_an_edit_ignores_white_space_and_needs_one_place():
    guard = Guard("x", {"a && b": "!(@)"})
    assert apply_edits(guard, {"x.c": "if (a &&\n  b)", "y.c": ""}) == {"x.c": "if (!(a &&\n  b))"}
    for sources in {"x.c": "a"}, {"x.c": "a && b", "y.c": "a && b"}:
        with pytest.raises(LookupError):
            apply_edits(guard, sources)


def test_every_hostile_test_has_an_entry_and_every_entry_has_one_test():
    places, named = locate_tests(SOURCE), {guard.test for guard in GUARDS}
    hostile = {name for name, files in places.items() if any("test_hostile" in each for each in files)}
    assert hostile and hostile - named == set()
    assert {name for name in named if len(places.get(name, [])) != 1} == set()
