"""The manual's examples run, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def runs():
    """A page runs without its examples that need onnxruntime, and then again with them."""
    for page in filter(examples, PAGES):
        yield pytest.param(page, False, id=page.name)
        if any("import onnxruntime" in code for code in examples(page)):
            yield pytest.param(page, True, id=f"{page.name}-onnxruntime")


@pytest.mark.parametrize(("page", "onnxruntime"), list(runs()))
def test_the_python_examples_run(page, onnxruntime, tmp_path, monkeypatch):
    if onnxruntime:
        pytest.importorskip("onnxruntime")
    matplotlib.use("agg")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for number, code in enumerate(examples(page), 1):
        if onnxruntime or "import onnxruntime" not in code:
            exec(compile(code, f"{page.name}, example {number}", "exec"), names)
    plt.close("all")
    assert len(names) > 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
