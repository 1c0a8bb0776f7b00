"""Every example in the manual runs, page by page, in an empty folder, and every public name is documented."""

import contextlib
import inspect
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image

import movestate as ms
from movestate.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PUBLIC = {name: getattr(ms, name) for name in ms.__all__}
PUBLIC |= {f"plot.{name}": getattr(ms.plot, name) for name in ms.plot.__all__}
PICTURE_DPI = 130


def run(arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 0, arguments


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """What `movestate demo` writes. Many pages start with it, so it runs once."""
    with contextlib.chdir(folder := tmp_path_factory.mktemp("demo")):
        run(["demo"])
    return folder


def keep_small(picture, path):
    with Image.open(picture) as image:
        size = [round(side * PICTURE_DPI / image.info["dpi"][0]) for side in image.size]
        image.convert("RGB").resize(size, Image.LANCZOS).quantize(128, Image.FASTOCTREE).save(path, optimize=True)


@pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    names, text = {}, page.read_text()
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in re.findall(r"^movestate (.*)", code.replace("\\\n", " "), re.MULTILINE):
            if (arguments := shlex.split(line, comments=True)) == ["demo"]:
                shutil.copytree(request.getfixturevalue("demo"), tmp_path, dirs_exist_ok=True)
            else:
                run(arguments)
    if os.environ.get("MOVESTATE_UPDATE_PICTURES"):
        for picture in tmp_path.glob("*.png"):
            if f"]({picture.name})" in text:
                keep_small(picture, page.parent / picture.name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(("page", "mention"), [("api.md", r"`{}\b"), ("reference.md", r"::: movestate\.{}\n")])
def test_the_reference_names_everything_public(page, mention):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in ms.__all__ if not re.search(mention.format(name), text)] == []


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if callable(value)])
def test_a_public_name_has_an_example_and_names_its_options(name):
    value = PUBLIC[name]
    prose, _, example = (value.__doc__ or "").partition(">>> ")
    assert prose.strip()
    assert example
    if inspect.isfunction(value) or hasattr(value, "fit"):
        # A docstring may hand on to another's, as in "The arguments are those of `occupancy`".
        for other in re.findall(r"those of\s+`(\w+)`(?: and `(\w+)`)?", prose):
            prose += "".join(PUBLIC.get(each, PUBLIC.get(f"plot.{each}")).__doc__ for each in other if each)
        options = [each.name for each in inspect.signature(value).parameters.values() if each.default is not each.empty]
        assert [option for option in options if not re.search(rf"\b{option}\b", prose)] == []
