"""The sampling sheet as it is printed, and the methods paragraph."""

import re

import pytest
from report_cases import DAYS, records, result_of

import obsval
from obsval._views import methods
from obsval._views.pages.comparison import page
from obsval._views.report import _templates

LONG = "a very long name " * 12


def _on_model(protocol):
    return obsval.compare(
        model="ou:tau=1", horizon=10, grid=100, target="mean", protocols=protocol, noise=0.3
    )


def _crowded():
    """Windows of two signals with covariates, long names and an equation."""
    frame = records().rename(columns={"glucose": LONG + "1", "age": LONG + "2"})
    frame["pulse"] = frame[LONG + "1"].to_numpy()[::-1]
    options = DAYS | {"value": f"{LONG}1,pulse", "covariate": [LONG + "2", "arm"], "measured_in": "m" * 40}
    return obsval.compare(frame, target="mean(pulse)", protocols="windows:12x1h", splits=1, **options)


SHEETS = {
    **{f"even:{count}": lambda count=count: _on_model(f"even:{count}") for count in (8, 13, 24, 100)},
    "crowded": _crowded,
}


def _alone(result):
    """A report of nothing but its sheet, which takes no drawing."""
    bare = page(result)._replace(sections=(), details=(), answer=(), methods="", subtitle="", title="")
    return (
        _templates()
        .get_template("document.html")
        .render(page=bare, warnings=(), command=None, version="", seed=0)
    )


@pytest.mark.parametrize("name", SHEETS)
def test_the_sheet_prints_on_one_page_of_its_own(browser, name):
    tab = browser.new_page(viewport={"width": 672, "height": 800})
    tab.set_content(_alone(SHEETS[name]()))
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", tab.pdf(format=paper))) == 2
    tab.emulate_media(media="print")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 672
    tab.close()


def test_the_sheet_has_a_row_for_each_reading_and_the_equation():
    result = result_of("windows")
    sheet = page(result).sheet()
    (rows,) = sheet.blocks
    assert [row[1] for row in rows] == list(result[result.recommended].labels)
    assert list(sheet.fields[-2:]) == ["age", "arm"]
    assert page(_on_model("even:3")).sheet().terms[0].startswith("estimate = ")


def test_a_sheet_says_when_it_cannot_list_every_reading():
    sheet = page(_on_model("even:100")).sheet()
    assert f"room for the first {sum(map(len, sheet.blocks))}" in sheet.instructions


def test_a_unit_of_measure_stays_text():
    result = obsval.compare(
        records(), target="mean", protocols="even:2", splits=1, measured_in="<b>$\\x$", **DAYS
    )
    html = _alone(result) + result._repr_html_()
    assert "&lt;b&gt;$\\x$" in html
    assert "<b>$" not in html


def test_the_methods_run_from_the_data_to_the_result():
    result = result_of("design")
    scores = result.first.expected
    text = methods.paragraph(result)
    parts = [
        "29 records, each of one day, from 29 subjects",
        "A further 1 had been excluded",
        "The target was the share of time",
        "Gaussian process",
        "A protocol of 3 readings was chosen",
        "5-fold cross-validation",
        f"R² was {scores.r2:.3f} (95% CI {scores.low:.3f} to {scores.high:.3f})",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
