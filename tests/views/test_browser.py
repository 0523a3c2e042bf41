"""The pages in a real browser, opened from files."""

import pytest
from report_cases import CASES, report_of, result_of

PHONE, PRINTED_A4 = 360, 672  # CSS pixels; the second is 178 mm

# Text that its figure cuts off.
CLIPPED = """[...document.querySelectorAll("svg text")].filter(text => {
    const inner = text.getBoundingClientRect(), outer = text.ownerSVGElement.getBoundingClientRect();
    return inner.left < outer.left - 2 || inner.right > outer.right + 2 || inner.bottom > outer.bottom + 2;
}).map(text => text.textContent)"""
STYLES = """[...document.querySelectorAll("html, body, #host, #host *")].map(element => {
    const style = getComputedStyle(element);
    return [...style].filter(name => !/height|size|origin/.test(name) || name == "font-size")
        .map(name => style.getPropertyValue(name)).join();
})"""


@pytest.fixture
def tab(browser):
    opened = browser.new_page(viewport={"width": PHONE, "height": 800}, offline=True)
    yield opened
    opened.close()


def show(tab, html, path):
    path.write_text(html, encoding="utf-8")
    tab.goto(path.as_uri())


@pytest.mark.parametrize("name", CASES)
def test_a_page_loads_nothing_and_fits(tab, tmp_path, name):
    requests, errors, path = [], [], tmp_path / "report.html"
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(error))
    show(tab, report_of(name), path)
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": PRINTED_A4, "height": 800})
    assert tab.evaluate("document.documentElement.scrollWidth") <= PRINTED_A4
    assert tab.evaluate(CLIPPED) == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert errors == []


def test_a_result_leaves_the_notebook_around_it_alone(tab, tmp_path):
    host = "<!DOCTYPE html><div id=host><h1>a</h1><p>b</p><table><tr><td>c</table><svg><path/></svg></div>"
    show(tab, host, tmp_path / "alone.html")
    alone = tab.evaluate(STYLES)
    show(
        tab,
        host + result_of("design")._repr_html_() + result_of("model")._repr_html_(),
        tmp_path / "both.html",
    )
    assert tab.evaluate(STYLES) == alone
    assert tab.locator(".obsval figure svg").count() == 4
    ids = tab.evaluate("[...document.querySelectorAll('[id]')].map(element => element.id)")
    assert len(ids) == len(set(ids))
