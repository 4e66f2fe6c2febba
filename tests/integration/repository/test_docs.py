"""The pages lead somewhere, and the architecture page matches the tree."""

import re

from support.machine import SOURCE

PAGES = sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")])
ARCHITECTURE = SOURCE / "docs/architecture.md"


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


def test_the_readme_leads_to_every_page():
    assert {target for target, _ in links(SOURCE / "README.md")} >= {*PAGES} - {SOURCE / "README.md"}


def folders_in_the_table(part):
    table = prose(ARCHITECTURE).split("\n## Folders\n")[1].split("\n## ")[0]
    return re.findall(rf"`((?:{part})/[\w/]+)`", "".join(re.findall(r"^\|[^|]*", table, re.M)))


def test_the_architecture_page_names_the_tiers_in_their_order():
    tiers = re.findall(r"^\w\S*", (SOURCE / "tiers.txt").read_text(), re.M)
    assert folders_in_the_table("runtime|host") == tiers


def test_the_architecture_page_names_exactly_the_plugins():
    folders = {f"plugins/{path.name}" for path in (SOURCE / "plugins").iterdir() if path.is_dir()}
    assert set(folders_in_the_table("plugins")) == folders


def test_each_function_in_the_architecture_page_is_in_its_file():
    places = re.findall(r"`(\w+)` in `([\w/]+\.c)`", prose(ARCHITECTURE))
    assert places
    assert [(name, path) for name, path in places
            if not re.search(rf"^\w.*\b{name}[(\[]", (SOURCE / path).read_text(), re.M)] == []
