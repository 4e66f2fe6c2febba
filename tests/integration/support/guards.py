"""Finding a guard's source text, its test and its promise. guard_table.py has the entries."""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]


class Guard:
    """A test, and the edits of the product that must make it fail.

    `edits` maps a text to its replacement. The text must occur once in all of the product's C
    files, whatever its white space. In a replacement, `@` stands for the text. `promises` are
    phrases of docs/security.md that the test checks.
    """

    def __init__(self, test: str, edits: dict[str, str], *promises: str) -> None:
        self.test, self.edits, self.promises = f"test_{test}", edits, promises

    def __str__(self) -> str:
        return f"{self.test}, without `{next(iter(self.edits))}`"


def read_sources(top: Path) -> dict[str, str]:
    """The text of each of the product's C files, by its path from `top`."""
    folders = [each for each in top.iterdir() if each.name not in ("build", "tests", ".git")]
    paths = [path for folder in folders for path in folder.rglob("*.c")]
    return {str(path.relative_to(top)): path.read_text() for path in paths}


def apply_edits(guard: Guard, sources: dict[str, str]) -> dict[str, str]:
    """The files that the guard's edits change. Raises LookupError if an edit has no one place."""
    edited: dict[str, str] = {}
    for old, new in guard.edits.items():
        pattern = re.compile(r"\s*".join(map(re.escape, old.split())))
        texts = {**sources, **edited}
        found = [(name, match) for name, text in texts.items() for match in pattern.finditer(text)]
        if len(found) != 1:
            places = " and ".join(name for name, _ in found) or "no file"
            raise LookupError(f"`{old}` is in {places}; give {guard.test} a text that occurs once")
        name, match = found[0]
        text = texts[name]
        edited[name] = text[: match.start()] + new.replace("@", match[0]) + text[match.end() :]
    return edited


def locate_tests(top: Path) -> dict[str, list[str]]:
    """The files of tests/integration that define each test."""
    folder = top / "tests/integration"
    places: dict[str, list[str]] = {}
    for path in sorted(folder.rglob("test_*.py")):
        for name in re.findall(r"^def (test_\w+)", path.read_text(), re.M):
            places.setdefault(name, []).append(str(path.relative_to(folder)))
    return places


def read_promises(page: str) -> list[str]:
    """Each sentence that docs/security.md promises, without its markup.

    Those are in the lists after "Promised:", in a table's column of that name, and in the first
    paragraph of a section that has neither.
    """
    passages: list[str] = []
    for section in re.split(r"^## .*\n", page, flags=re.M)[1:]:
        found = []
        for items in re.findall(r"^Promised:\n\n((?:[- ] .*\n|\n)+)", section, re.M):
            found += re.split(r"^- ", items, flags=re.M)[1:]
        rows = [[cell.strip() for cell in row.split("|")] for row in re.findall(r"^\|.*", section, re.M)]
        if rows and "Promised" in rows[0]:
            found += [row[rows[0].index("Promised")] for row in rows[2:]]
        passages += found or [section.strip().split("\n\n")[0]]
    plain = (" ".join(re.sub(r"\]\(.*?\)|[\[*]", "", passage).split()) for passage in passages)
    sentences = (each for passage in plain for each in re.split(r"(?<=\.) ", passage))
    return [sentence.replace("`", "") for sentence in sentences]
