"""The pages in a headless browser that has no network."""

import io
import shutil
from xml.etree import ElementTree

import pytest
from matplotlib.image import imread
from playwright.sync_api import sync_playwright

import t2017
from t2017.analysis import inspect, study_heads

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")

HOSTILE = "The dog </script><script>document.title='run'</script> <!-- </s> & \"sees\" $data"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def visit(browser):
    page, faults = browser.new_page(offline=True, viewport={"width": 1300, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda x: x.url.startswith(("file:", "data:")) or faults.append(x.url))
    yield lambda path: page.goto(path.as_uri()) and page
    page.close()
    assert not faults


def press(place, name):
    place.get_by_role("button", name=name, exact=True).first.click()


def saved(page, figure, kind):
    with page.expect_download() as download:
        press(figure, kind)
    return download.value.path().read_bytes()


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_sentences_page(cli, trained, visit, tmp_path):
    assert (
        cli("inspect", trained, HOSTILE, "--target", "Der Hund.", "--output", tmp_path / "a.html")[
            0
        ]
        == 0
    )
    page, seen = visit(tmp_path / "a.html"), inspect(t2017.load(trained), HOSTILE, "Der Hund.")
    assert page.title() == page.locator("h1").first.inner_text() == HOSTILE
    opened = page.locator("#opened")
    for name in ("Cross-attention", "cross:1:2"):
        press(page, name)
    weight = seen.attention["cross"][1, 2, 0].max()
    assert (
        "Cross-attention, layer 1, head 2" in opened.inner_text() and "</s>" in opened.inner_text()
    )
    assert any(
        x.startswith("Der → ") and x.endswith(f"{weight:.3f}")
        for x in opened.locator("title").all_text_contents()
    )
    for name in ("By word", "Lines"):
        press(page, name)
    assert opened.locator(".lines").count() == len(seen.words("target"))
    assert "</s>" in [*ElementTree.fromstring(saved(page, opened, "SVG")).itertext()]
    picture = imread(io.BytesIO(saved(page, page.locator("[data-name=cross-heads]"), "PNG")))
    assert picture.shape[1] > 1000 and picture.std() > 0.03

    page.locator("#output .chips button").nth(1).click()
    assert (
        f"{seen.candidate_probabilities[1, 0]:.0%}"
        in page.locator("#output tr").nth(1).inner_text()
    )
    press(page.locator("#space"), "dog")
    assert f"{seen.neighbours['source']['cosine'].similarity[1, 0]:.2f}" in page.inner_text(
        "#neighbours"
    )
    globe = page.locator("[data-name=paths] svg")
    globe.hover()
    before = globe.inner_html()
    page.mouse.down()
    page.mouse.move(200, 400, steps=3)
    page.mouse.up()
    assert globe.inner_html() != before and fits_a_phone(page)


def test_the_report_orders_colours_and_opens_heads(trained, visit, tmp_path):
    report = study_heads(t2017.load(trained), ["The dog <script> a cat."], ["Der Hund."])
    report.heads[1] |= {"roles": ["positional"], "offset": -1}
    report.heads[2] |= {"roles": ["rare"]}
    report.heads[5] |= {"roles": ["syntactic"], "relations": ["verb→object"]}
    report.save(tmp_path)
    page = visit(tmp_path / "report.html")
    cells = page.locator("[data-name=encoder-heads] [role=button]")
    first_layer = [int(cells.nth(i).get_attribute("aria-label")[-1]) for i in range(4)]
    assert first_layer == (-report.array("relevance")[0]).argsort().tolist()
    for name, colour, label in [
        ("encoder:0:1", "#7b4fb5", "position -1"),
        ("encoder:0:2", "#f2c230", "rare words"),
        ("encoder:1:1", "#2e9460", "verb→object"),
    ]:
        cell = page.get_by_role("button", name=name)
        assert cell.locator("rect").first.get_attribute("fill") == colour
        assert label in cell.text_content()
    for name in ("Decoder", "Confidence", "decoder:1:3"):
        press(page, name)
    assert f"{report.array('confidence', 'decoder')[1, 3]:.2f}" in page.inner_text("#head")
    assert "<s>" in page.inner_text("#examples") and "Hund" in page.inner_text("#examples")
    assert fits_a_phone(page)


def test_a_page_shows_in_a_notebook(trained, visit, tmp_path):
    cell = inspect(t2017.load(trained), HOSTILE, "Der Hund.")._repr_html_()
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{cell}', "utf-8")
    frame = visit(tmp_path / "notebook.html").frame_locator("iframe")
    press(frame, "encoder:1:1")
    assert "layer 1, head 1" in frame.locator("#opened").inner_text()
