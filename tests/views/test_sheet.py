"""The sampling sheet as it is printed, and the methods paragraph."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from report_cases import DAYS, records, result_of

import obsval
from obsval._views import drawing, methods, tables
from obsval._views.elapsed import spoken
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


def _doses():
    random = np.random.default_rng(0)
    times = np.array([0.2, 0.583, 1, 2.25, 4, 8])
    curves = random.lognormal(4, 0.4, (40, 1)) * np.exp(-times * random.uniform(0.1, 0.3, (40, 1)))
    values = (curves * random.lognormal(0, 0.2, curves.shape)).ravel()
    return pd.DataFrame({"id": np.repeat(np.arange(40), 6), "t": np.tile(times, 40), "x": values})


def _dosed(target=("auc", "max", "mean@1..8"), **options):
    options |= {"unit": "id", "time": "t", "value": "x", "time_unit": "h", "splits": 1}
    return obsval.compare(_doses(), target=target, protocols="at:0.2,0.583,2.25", **options)


def _long_equation():
    """Each term takes a line of its own."""
    frame = records().rename(columns={"glucose": "glucose (mg/dL)"})
    frame["pulse (beats/min)"] = frame["glucose (mg/dL)"].to_numpy()[::-1]
    options = DAYS | {"value": "glucose,pulse", "covariate": "age", "predictor": "linear"}
    targets = ["mean(glucose)", "max(glucose)", "sd(pulse)"]
    return obsval.compare(frame, target=targets, protocols="even:6", splits=1, **options)


SHEETS = {
    "long equation": _long_equation,
    "long terms": lambda: obsval.compare(
        records(), target=["mean", "max"], protocols="windows:13x1h", predictor="linear", splits=1, **DAYS
    ),
    "three equations": lambda: _dosed(predictor="linear"),
    **{f"even:{count}": lambda count=count: _on_model(f"even:{count}") for count in (8, 13, 24, 100)},
    "crowded": _crowded,
}


def _alone(result):
    """A report of nothing but its sheet, which takes no drawing."""
    bare = page(result)._replace(sections=(), details=(), answer=(), methods="", subtitle="", title="")
    return (
        _templates()
        .get_template("document.html")
        .render(page=bare, warnings=(), command=None, caution="", version="", seed=0)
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
    assert page(_on_model("even:3")).sheet().equations[0][0][0].startswith("estimate = ")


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


@pytest.mark.parametrize(
    ("hours", "words"),
    [(0, "0 min"), (0.33, "19 min 48 s"), (0.583, "35 min"), (-0.5, "−30 min"), (24, "24 h"), (72, "3 d")],
)
def test_a_time_is_spelled_for_a_ward(hours, words):
    assert spoken(3600 * hours, is_rounded=True) == words


def test_each_target_has_an_equation_that_gives_what_predict_does():
    result = _dosed(["auc", "max"], predictor="linear")
    sheet = page(result).sheet()
    times = [row[1] for row in sheet.blocks[0]]
    assert times == ["12 min", "35 min", "2 h 15 min"]
    assert any(field.startswith("Time 0") for field in sheet.fields)
    readings = _doses().pivot(index="id", columns="t", values="x")[[0.2, 0.583, 2.25]].to_numpy()
    predicted = obsval.predict(result, readings).predictions
    assert "If the readings themselves give a higher max, take that." in sheet.notes
    for name, (terms, answer) in zip(["auc", "max"], sheet.equations, strict=True):
        assert name in answer
        assert [term.partition("(")[2][:-1] for term in terms[1:]] == times
        numbers = [float(re.sub(r"estimate =|×.*| ", "", term).replace("−", "-")) for term in terms]
        by_hand = numbers[0] + readings @ numbers[1:]
        by_hand = np.maximum(by_hand, readings.max(axis=1)) if name == "max" else by_hand
        assert by_hand == pytest.approx([one.estimates[name].estimate for one in predicted], rel=0.005)


def test_a_target_without_an_equation_is_sent_to_predict():
    assert "obsval predict" in page(_dosed(["max", "sd"])).sheet().notes


def test_a_stated_unit_labels_the_one_target_that_has_none():
    result = _dosed(["auc", "auc(x) * 0.001"], measured_in=["mg/L", "target=g × h/L"])
    assert [one.unit for one in result.targets] == ["mg/L × h", "g × h/L"]
    for target in ("auc", ["auc(x) * 2", "max(x) * 2"]):
        with pytest.raises(obsval.InputError, match="target=t"):
            _dosed(target, measured_in=["mg/L", "target=t"])


def test_an_error_in_points_has_no_sign_of_per_cent():
    result = _dosed(["above:40", "auc"])
    assert [one.is_relative for one in result.targets] == [False, True]
    first, each, *_ = tables.tables(result)
    points = f"{100 * result.protocols[0].held_out.rmse:.1f}"
    assert first.rows[0][first.header.index("Error (percentage points)")] == points
    share, area = (row[each.header.index("Error")] for row in each.rows)
    assert share == f"{points} points"
    assert area.endswith("%")


def test_the_methods_give_every_time_or_a_rule():
    uneven = _on_model("even:13")
    assert ", ".join(uneven.protocols[0].labels[:-1]) in methods.paragraph(uneven)
    assert "20 equally spaced times from 0.25 to 9.75, 0.5 apart" in methods.paragraph(_on_model("even:20"))


@pytest.mark.parametrize(
    ("low", "high", "scale"), [(15e3, 47e3, "linear"), (-9e4, 9e4, "linear"), (2e4, 9e6, "log")]
)
def test_large_numbers_stand_apart_on_an_axis(low, high, scale):
    with drawing.styled():
        canvas = drawing.Canvas(3, width=2.6)
        axes = canvas.subplots()
        axes.plot([low, high], [low, high])
        axes.set_xscale(scale)
        axes.xaxis.set_major_formatter("{x:,.10g}")
        canvas.draw_without_rendering()
        boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
    assert len(boxes) >= 2
    assert all(right.x0 - left.x1 > 3 for left, right in pairwise(boxes))
