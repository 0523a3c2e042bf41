import re
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from bs4 import BeautifulSoup
from report_cases import CASES, DAYS, ODD, records, report_of, result_of

import obsval
from obsval._model.actions import Action
from obsval._model.grid import Grid
from obsval._views.charts import comparison as charts
from obsval._views.charts.time import places
from obsval._views.report import document


def parsed(html):
    return BeautifulSoup(html, "html.parser")


def figure_text(name):
    return [text.get_text() for text in parsed(report_of(name)).select("svg text")]


@pytest.mark.parametrize("name", CASES)
def test_a_page_is_small_and_stands_alone(name):
    html = report_of(name)
    page = parsed(html)
    assert len(html.encode()) < 350_000
    assert page.select_one(".answer p").get_text()
    assert page.select("figure svg")
    assert not page.select("script, iframe, object, svg style")
    ids = [tag["id"] for tag in page.select("[id]")]
    assert len(ids) == len(set(ids))
    for svg in page.select("svg"):
        own = {tag["id"] for tag in svg.select("[id]")}
        values = [str(value) for tag in svg.find_all() for value in tag.attrs.values()]
        assert {
            found[1] for value in values if (found := re.fullmatch(r"(?:url\()?#(f\w+-\d+)\)?", value))
        } == own
    links = [
        value for tag in page.find_all() for key, value in tag.attrs.items() if key.endswith(("href", "src"))
    ]
    assert all(link.startswith(("#", "data:")) for link in links)


def test_a_design_tells_the_whole_story():
    result, page = result_of("design"), parsed(report_of("design"))
    assert all(label in page.select_one(".answer").get_text() for label in result[result.recommended].labels)
    assert [plot["aria-label"] for plot in page.select("[role=img]")] == [
        "The chosen times on the pilot's profile",
        "The R² of each protocol",
        "Value against budget",
        "Estimates against true values",
        "The fitted correlation between times",
    ]
    assert result.warnings
    assert [item.get_text() for item in page.select(".warnings li")] == list(result.warnings)
    (left_out,) = result.left_out
    assert list(left_out) in [[cell.get_text() for cell in row.select("td")] for row in page.select("tr")]
    methods = page.select_one(".methods").get_text()
    assert all(
        part in methods for part in ("obsval design", obsval.__version__, "seed 0", "arXiv:2608.22221")
    )


def test_the_figures_show_the_results_own_numbers():
    result = result_of("design")
    chosen, truth = result[result.recommended], 100 * result.on_pilot.truths
    estimates = 100 * chosen.held_out.estimates[0]
    scatter, bland_altman = charts.errors(result).axes
    np.testing.assert_allclose(scatter.lines[0].get_data(), [truth, estimates])
    dots, *levels = bland_altman.lines
    np.testing.assert_allclose(dots.get_data(), [(truth + estimates) / 2, estimates - truth])
    expected = [chosen.held_out.bias, *chosen.held_out.limits_of_agreement]
    assert [line.get_ydata()[0] / 100 for line in levels] == pytest.approx(expected)
    profile, rows = charts.times(result).axes
    np.testing.assert_allclose(
        profile.lines[0].get_ydata(), np.median(result.on_pilot.overview.profile, axis=0)
    )
    assert [list(line.get_xdata()) for line in rows.lines] == [one.times for one in result.protocols]


def test_a_large_design_is_thinned_and_not_searched_again():
    result = result_of("large design")
    counts, values = charts.budget(result.with_curve()).axes[0].lines[0].get_data()
    assert list(counts) == list(range(8, 65, 8))
    assert values[-1] == pytest.approx(result["searched"].model_value)
    assert "thinned evenly" in report_of("large design")
    assert "curve" not in vars(result)


@pytest.mark.parametrize(
    ("start", "end", "pieces"),
    [(22, 2, [(0, 2), (22, 24)]), (22, 26, [(0, 2), (22, 24)]), (22, 0, [(22, 24)]), (0, 24, [(0, 24)])],
)
def test_a_window_across_midnight_comes_in_two_pieces(start, end, pieces):
    assert places(Grid.midpoints(24, 0, 24, cyclic=True), [Action(start, end), Action(5.5)]) == (
        [5.5],
        pieces,
    )


def test_times_are_written_as_people_write_them():
    assert {"00:00", "12:00", "Time of day"} <= set(figure_text("design"))
    assert {"Mon", "Thu"} <= set(figure_text("weeks"))
    assert {"Share of the record's length", "Units in REM"} <= set(figure_text("states"))
    late = obsval.inspect(records(hours=72), period_start="04:00", **DAYS)
    assert late.plot().axes[1].get_xticklabels()[0].get_text() == "04:00"


def test_the_printed_equation_gives_the_predictions():
    result, frame = result_of("windows"), records().query("person == 'p7'")
    values = {f"reading({time:%H:%M})": value for time, value in zip(frame.time, frame.glucose, strict=True)}
    values |= {"age": frame.age.iloc[0], "[arm=placebo]": frame.arm.iloc[0] == "placebo"}
    first, *terms = (
        term.get_text().replace("−", "-") for term in parsed(report_of("windows")).select(".formula span")
    )
    estimate = float(first.removeprefix("estimate = "))
    for slope, name in (term.split(" × ") for term in terms):
        estimate += float(slope.replace(" ", "")) * values[name]
    (expected,) = obsval.predict(result, frame).predictions
    assert len(terms) == 18
    assert estimate == pytest.approx(expected.estimate, abs=0.005 * (expected.high - expected.low))


def test_only_a_linear_predictor_has_an_equation_and_only_a_share_is_clipped():
    assert not parsed(report_of("design")).select(".formula")
    assert "below 0 as 0" in report_of("states")
    assert "below 0 as 0" not in report_of("windows")


@pytest.mark.parametrize("name", ["odd comparison", "odd predictions"])
def test_names_stay_text(name):
    page = parsed(report_of(name))
    assert all(bold.parent.name == "figcaption" for bold in page.select("b"))
    assert ODD in page.select_one(".formula").get_text()
    assert ODD in page.select_one("pre").get_text()
    assert any(cell.get_text().startswith(ODD) for cell in page.select("td"))
    assert any(text.startswith("<b>$\\x$ url(#") for text in figure_text(name))


def test_the_same_bytes_whatever_the_users_settings():
    result = result_of("states")
    expected = document(result, None)
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "black", "svg.fonttype": "path"}):
        assert document(result, None) == expected
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.parametrize("name", ["model", "odd comparison", "odd predictions", "pilot size", "inspect"])
def test_a_notebook_shows_the_plot(name):
    assert result_of(name).plot()._repr_png_().startswith(b"\x89PNG")


def test_a_report_from_a_command_names_flags_everywhere(cli, tmp_path):
    records().to_csv(tmp_path / "days.csv", index=False)
    flags = [word for name, value in DAYS.items() for word in (f"--{name}", value)]
    cli(
        "design",
        tmp_path / "days.csv",
        *flags,
        "--target",
        "mean",
        "--readings",
        "2",
        "--report",
        tmp_path / "r.html",
    )
    text = parsed((tmp_path / "r.html").read_text(encoding="utf-8")).get_text()
    assert "--reach gives those" in text and "=`" not in text


def test_a_command_writes_its_report_without_pyplot(tmp_path):
    arguments = "compare --model ou:tau=1 --horizon 4 --grid 8 --target mean --protocol even:2 --seed 3 --report r.html"
    script = (
        "import sys; from obsval._cli.main import run; assert run(sys.argv[1:]) == 0; "
        "assert not {'matplotlib.pyplot', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, *arguments.split()], cwd=tmp_path, check=True)
    page = parsed((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert page.select_one("pre").get_text() == f"obsval {arguments}"
    assert "seed 3" in page.select_one(".methods").get_text()
