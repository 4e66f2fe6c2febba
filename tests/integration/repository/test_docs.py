"""The pages lead somewhere, and the architecture page matches the tree."""

import re

import pytest
from support.machine import SOURCE

PAGES = sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_each_link_finds_its_page_and_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_contents_lead_to_every_page():
    contents = SOURCE / "docs/README.md"
    assert {target for target, _ in links(contents)} >= {*SOURCE.glob("docs/*.md")} - {contents}


@pytest.mark.parametrize("part", ["host", "plugins", "runtime"])
def test_the_architecture_page_names_exactly_the_folders(part):
    rows = re.findall(r"^\|[^|]*", prose(SOURCE / "docs/architecture.md"), re.M)
    named = set(re.findall(rf"`{part}/(\w+)`", "".join(rows)))
    assert named == {path.name for path in (SOURCE / part).iterdir() if path.is_dir()}
