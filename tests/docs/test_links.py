"""Every link in the manual leads somewhere, and so does every page that the source names."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")])
SOURCE_FOLDERS = ("benchmarks", "deploy", "edged", "plugins", "systemd")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def local_links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [target for target in targets if "://" not in target]


def broken_links(page):
    for link in local_links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    assert list(broken_links(page)) == []


def test_a_missing_page_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# It's `here`\n```\n# code\n```\n[a](#its-here) [b](#code) [c](gone.md)")
    assert list(broken_links(page)) == ["#code", "gone.md"]


def test_the_readme_links_to_every_page():
    linked = {link.partition("#")[0] for link in local_links(ROOT / "README.md")}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= linked


def test_the_page_that_the_add_on_takes_along_stands_alone():
    assert local_links(ROOT / "docs/containers.md") == []


def test_the_source_names_only_pages_that_exist():
    files = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*")]
    named = {
        name.decode()
        for path in files
        if path.is_file() and path.suffix != ".pyc"
        for name in re.findall(rb"\bdocs/[\w-]+\.md", path.read_bytes())
    }
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
