import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.metrics import confusion_matrix

from widemargin import SVC, AutoSVC, AutoSVR, load, save
from widemargin.auto.estimators import AutoOneClass
from widemargin.report import render

SCRIPT = "<script>document.title='run'</script>"
LABELS = [SCRIPT, '"><img src=x> & {{ 7*7 }}', "$x_1^{$ 東京\x1b"]
COLUMN = "</td><b>$\\size$"

# The page may run no script, so another page holds it in a frame and says what it finds there.
PROBE = """<meta charset="utf-8"><iframe width="{width}" srcdoc="{page}"></iframe><pre></pre><script>
onload = () => {{
  const page = frames[0].document, all = (selector, root = page) => [...root.querySelectorAll(selector)];
  const table = id => all(`#${{id}} tbody tr`).map(row => all("th, td", row).map(c => c.innerText));
  document.querySelector("pre").textContent = JSON.stringify({{
    title: page.title, text: page.body.innerText, tags: all("*").map(each => each.localName),
    images: Object.fromEntries(all("img").map(each => [each.id, each.naturalWidth])),
    addresses: all("[src], [href]").map(each => (each.src || each.href).slice(0, 5)),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    columns: table("columns"), confusion: table("confusion"), classes: table("classes"),
    score: page.querySelector("#score").innerText, baseline: page.querySelector("#baseline").innerText,
  }});
}};</script>"""  # noqa: E501


def in_browser(page, folder, width=1000):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    (probe := folder / "probe.html").write_text(
        PROBE.format(page=html.escape(page), width=width), "utf-8"
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    command = [browser, *flags.split(), f"--user-data-dir={folder / 'profile'}", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=90).stdout.decode()
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom, re.DOTALL)[1]))


def picture_words(page, name):
    svg = base64.b64decode(re.search(f'id="{name}"[^>]*base64,([^"]*)"', page)[1])
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def visible(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.split("</style>")[1])).split())


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({COLUMN: rng.normal(size=90), "width": rng.normal(size=90)})
    frame.loc[:2, "width"] = np.nan
    return frame.assign(kind=rng.choice(["<i>a", "b"], 90), site="one")


@pytest.fixture(scope="module")
def y(X):
    noisy = X[COLUMN] + np.random.default_rng(1).normal(0, 0.3, 90)
    return pd.Series(np.array(LABELS)[np.digitize(noisy, [-0.7, 0.3])], name="<u>y")


@pytest.fixture(scope="module")
def model(X, y):
    return AutoSVC(budget=9, probability=False).fit(X, y)


@pytest.fixture(scope="module")
def page(model, X, y):
    return render(model, X, y, title=SCRIPT, account=[SCRIPT], left_out=[(7, "has no <b>y")])


@pytest.fixture(scope="module")
def seen(page, tmp_path_factory):
    return in_browser(page, tmp_path_factory.mktemp("browser"), width=380)


def test_the_score_stands_beside_the_baseline(seen, model, y):
    assert float(seen["score"]) == pytest.approx(model.cv_score_, abs=5e-4)
    assert float(seen["baseline"]) == pytest.approx(y.value_counts().max() / 90, abs=0.02)


def test_the_columns_are_shown_as_they_were_read(seen):
    assert seen["columns"] == [
        [COLUMN, "number", "0", "90", "scaled"],
        ["width", "number", "3", "87", "scaled, blanks filled with the mean"],
        ["kind", "category", "0", "2", "<i>a b"],
        ["site", "text", "0", "1", "set aside: constant"],
    ]
    assert "Line 7 has no <b>y." in seen["text"]


def test_the_confusion_matrix_counts_held_out_predictions(seen, model, y):
    counts = confusion_matrix(y, model.validation_.predictions)
    assert not np.array_equal(counts, counts.T)
    assert seen["confusion"] == [
        [label, *map(str, line)] for label, line in zip(sorted(LABELS), counts, strict=True)
    ]
    shown = np.array([line[2:4] for line in seen["classes"]], float)
    np.testing.assert_allclose(shown.T, counts.diagonal() / [counts.sum(1), counts.sum(0)], 0, 6e-4)


def test_the_page_stands_alone_and_fits_a_phone(seen):
    assert list(seen["images"]) == ["search", "boundary", "convergence"]
    assert min(seen["images"].values()) > 0
    assert seen["addresses"] == ["data:"] * 3
    assert seen["overflow"] == 0


def test_the_search_is_mapped_over_its_settings(page):
    assert {"C", "gamma", "chosen"} <= set(picture_words(page, "search"))


def test_text_from_the_data_stays_text(seen, page):
    assert seen["title"] == f"{SCRIPT} · widemargin report"
    assert not {"script", "b", "i", "u"} & set(seen["tags"])
    assert {COLUMN, *LABELS[:2], "$x_1^{$ 東京\ufffd"} <= set(picture_words(page, "boundary"))


def test_a_regressor_shows_its_residuals(X, tmp_path):
    y = (1000 * X[COLUMN] + 50).rename("price in $ or $")
    model = AutoSVR(C=10, gamma=0.1, epsilon=0.05).fit(X, y)
    page = render(model, X, y)
    seen = in_browser(page, tmp_path)
    assert list(seen["images"]) == ["residuals", "boundary", "convergence"]
    assert min(seen["images"].values()) > 0
    error = np.abs(y - model.validation_.predictions).mean()
    shown = re.search(r"Mean absolute error\s+(\S+)", seen["text"])[1]
    assert float(shown) == pytest.approx(error, rel=0.01)
    assert "predicted price in $ or $" in picture_words(page, "residuals")


def test_a_model_from_a_file_says_that_its_mistakes_are_not_held_out(model, X, y, tmp_path):
    save(model, tmp_path / "model.json")
    page = render(load(tmp_path / "model.json"), X[:40], y[:40])
    assert "they flatter it" in visible(page)
    assert re.findall('<img id="(\\w+)"', page) == ["boundary"]


def test_sparse_rows_with_an_imbalance_that_the_model_cannot_beat():
    X, y = sp.random(60, 30, 0.3, "csr", random_state=0), np.repeat([-1.0, 1.0], [54, 6])
    text = visible(render(AutoSVC(C=0.01, gamma=1, probability=False).fit(X, y), X, y))
    assert "sparse, with 30 columns" in text
    assert "does not clearly beat the baseline" in text
    assert "the commonest has 54 rows and the rarest 6" in text
    assert "1 6 0.000 – -1" in text


def test_a_novelty_detector_without_folds(X):
    text = visible(render(AutoOneClass(nu=0.1, cv=0).fit(X), X))
    assert "Finding unusual rows" in text
    assert "has no score" in text


def test_the_wrong_model_or_rows_are_refused(model, X, y):
    with pytest.raises(TypeError, match="AutoSVC or AutoSVR, not SVC"):
        render(SVC(), X, y)
    with pytest.raises(ValueError, match="fitted on 90 rows, and X has 40"):
        render(model, X[:40], y[:40])
    with pytest.raises(ValueError, match="one value for each of the 90 rows"):
        render(model, X)
    with pytest.raises(ValueError, match="does not know: 'other'"):
        render(model, X, ["other"] * 90)


def test_a_class_may_be_spelt_in_several_ways_as_in_fitting():
    spellings = ["True", "false", "TRUE", "False"]
    X, y = pd.DataFrame({"a": np.arange(40) % 2 * 4.0}), np.resize(spellings, 40)
    model = AutoSVC(C=1, gamma=1, probability=False).fit(X, y)
    assert visible(render(model, X, y)) == visible(render(model, X, np.resize(spellings[:2], 40)))
