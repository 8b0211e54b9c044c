"""The manual's examples run, its links lead somewhere, and its reference is up to date."""

import re
import runpy
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from types import ModuleType

import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

import gpurep
from gpurep.cli import app

DOCS = Path(__file__).parents[2] / "docs"
NOT_RUN = re.compile(r"<!-- not run: .+ -->")
NEEDS_THE_MARK = re.compile(r"pip install|uv run|benchmarks|sbatch|srun|scheduler|--backend gpu")
MAKE_THEIR_OWN_STORE = {"README.md", "importing.md", "python.md", "tutorial.md"}


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def examples(page):
    for before, block in pairwise(parsed(page)):
        if block.type == "fence" and block.info != "text" and not NOT_RUN.match(before.content):
            place = f"{page.name}, line {block.map[0] + 1}"
            assert block.info in ("sh", "bash", "python"), f"{place}: name the block's language"
            assert not NEEDS_THE_MARK.search(block.content), f"{place}: add <!-- not run: WHY -->"
            yield block


def run_shell(text):
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["gpurep"]:  # in this process, which spares each command's start-up
            result = CliRunner().invoke(app, words[1:], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
        else:
            subprocess.run(["bash", "-ec", line], check=True)


def test_examples_run(page, workplace, monkeypatch):
    if page.name in MAKE_THEIR_OWN_STORE:
        Path("cohort.h5").unlink()
        Path("new.h5").unlink()
    # A page's Python is one module with a file, since numba caches kernels by their source.
    module, source = ModuleType("example"), Path("example.py").absolute()
    vars(module).update(__file__=str(source), gpurep=gpurep)
    monkeypatch.setitem(sys.modules, "example", module)
    source.write_bytes(page.read_bytes())
    for block in list(examples(page)):
        if block.info == "python":
            exec(compile("\n" * (block.map[0] + 1) + block.content, source, "exec"), vars(module))
        else:
            run_shell(block.content)


def anchors(page):
    titles = (text for kind, text in pairwise(parsed(page)) if kind.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", each.content.lower()).replace(" ", "-") for each in titles}


def test_links_lead_somewhere(page):
    broken = []
    for token in (child for block in parsed(page) for child in block.children or ()):
        link = token.attrGet("href") or token.attrGet("src")
        if link and "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (DOCS.parent / "README.md").read_text(encoding="utf-8")
    assert [each.name for each in DOCS.glob("*.md") if f"(docs/{each.name})" not in readme] == []


@pytest.mark.parametrize("name", ["commands.md", "api.md"])
def test_the_reference_is_up_to_date(name):
    fresh = runpy.run_path(DOCS / "reference.py")["PAGES"][name]()
    assert (DOCS / name).read_text(encoding="utf-8") == fresh, "Run python docs/reference.py"
