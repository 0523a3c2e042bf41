"""Each part of the app in a real browser. The numbers on the page are held against those of the command."""

import json
import re
import shlex
import shutil
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

import obsval
from obsval._app.examples import EXAMPLES
from obsval._views.layout import r2

expect.set_options(timeout=60_000)


@pytest.fixture
def page(app, browser, tmp_path, monkeypatch):
    """A tab on the app. No test may cause an error in it, or a request to elsewhere."""
    monkeypatch.chdir(tmp_path)
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(60_000)
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda message: faults.append(message.text))
    context.on("request", lambda request: request.url.startswith(app.address) or faults.append(request.url))
    tab = context.new_page()
    tab.goto(app.address)
    yield tab
    context.close()
    assert faults == []


def press(page, words):
    page.get_by_role("button", name=words).first.click()


def go(page, step):
    page.get_by_role("navigation").get_by_role("link", name=step).click()


def field(page, label):
    return page.get_by_label(label, exact=True)


def readings(page):
    return [one.get_attribute("aria-valuetext") for one in page.get_by_role("slider").all()]


def download(page, words):
    with page.expect_download() as started:
        press(page, words)
    return Path(started.value.path()).read_bytes()


def shown_command(page):
    return shlex.split(page.locator(".code pre").inner_text().replace("\\\n", ""))[1:]


def expect_number(locator, value):
    """The text is the value, to the three or more digits that are shown."""
    expect(locator).to_have_text(re.compile(r"^[\d,.]+$"))
    assert float(locator.inner_text().replace(",", "")) == pytest.approx(value, rel=5e-3)


def expect_score(page, scores):
    expect(page.locator("#held-out-r2")).to_have_text(f"{scores['r2']:.3f}")
    expect_number(page.locator("#held-out-error"), scores["rmse"])


def test_from_a_file_to_a_plan_and_its_use(page, cli):
    Path("pilot.csv").write_text(EXAMPLES["glucose"].csv())
    reading = {"unit": "person", "time": "time", "value": "glucose", "period": "day"}
    source = ["pilot.csv", *(f"--{name}={value}" for name, value in reading.items()), "--target", "mean"]
    page.set_input_files("#source", "pilot.csv")
    expect(page.locator("#facts")).to_contain_text("120units")
    expect(field(page, "Period")).to_have_value("day")

    press(page, "Ask a question")
    page.get_by_text("Time above").click()
    field(page, "Level").fill("150")
    expect(page.locator("#target-words")).to_contain_text("150")
    page.get_by_text("A precision").click()
    field(page, "Typical error to reach").fill("5")
    expect(page.locator("#question-reach_error-help .problem")).to_contain_text("5%")
    page.get_by_text("A number of readings").click()
    field(page, "Formula").fill("maen")
    expect(page.locator("#target-check .problem")).to_contain_text("maen")
    expect(page.get_by_role("button", name="Make a plan")).to_be_disabled()
    page.get_by_text("Average", exact=True).click()
    field(page, "Number of readings").fill("3")
    field(page, "Allowed times, from").fill("07:00")
    field(page, "Allowed times, to").fill("25:00")
    expect(page.locator("#question-allow-help .problem")).to_contain_text("25:00")
    field(page, "Allowed times, to").fill("22:00")

    press(page, "Make a plan")
    expect(page.locator(".big #held-out-error")).to_be_visible()
    knob = page.locator("#reading-0 .knob").bounding_box()
    page.mouse.move(knob["x"] + 9, knob["y"] + 9)
    page.mouse.down()
    page.mouse.move(20, knob["y"], steps=4)
    expect(page.locator("#reading-0")).to_have_attribute(
        "aria-valuetext", "07:00"
    )  # no earlier one is allowed
    expect(page.locator("#held-out-r2")).to_have_count(0)
    page.mouse.up()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Tab")
    page.keyboard.press("Delete")
    page.mouse.click(knob["x"] + 100, knob["y"] - 150)
    page.keyboard.press("End")
    assert (readings(page)[0], readings(page)[-1], len(readings(page))) == ("07:15", "22:00", 3)
    own = "at:" + ",".join(readings(page))
    expect_score(page, cli("compare", *source, "--protocol", own, "--json").json["protocols"][0]["held_out"])
    expect_number(
        page.locator("#model-error"), obsval.prepare("pilot.csv", target="mean", **reading).errors([own])[0]
    )
    expect(page.locator(".score")).to_contain_text("optimistic")
    expect(page.locator("g.gain")).to_have_count(1)

    field(page, "Another protocol").fill("block:2")
    page.keyboard.press("Enter")
    (pair,) = cli("compare", *source, "--protocol", own, "--protocol", "block:2", "--json").json[
        "differences"
    ]
    assert (pair["b"], pair["distinguishable"]) == ("block:2", True)
    expect(page.get_by_role("row", name="block:2")).to_contain_text("Worse, beyond chance")

    field(page, "Another protocol").fill("at:03:02,12:00")
    page.keyboard.press("Enter")
    expect(page.locator("#side-by-side")).to_contain_text("at:03:02,12:00 is taken as at:03:00,12:00")
    expect(page.get_by_role("row", name="Kept plan 1")).to_contain_text("Breaks the allowed times")
    press(page, "Remove Kept plan 1")
    go(page, "Take away")
    page.get_by_text("Your own plan").click()
    report = download(page, "Download the report").decode()
    assert report.index("figures are optimistic") < report.index("On new units, expect")
    page.get_by_text("The recommended plan").click()
    go(page, "Plan")

    press(page, "Find the best protocol")
    design = cli("design", *source, "--readings", 3, "--allow", "07:00..22:00", "--json").json
    best = next(one for one in design["protocols"] if one["name"] == design["recommended"])
    expect(page.get_by_text("This is the recommended plan")).to_be_visible()
    assert readings(page) == [action["label"] for action in best["actions"]]
    promised = re.search(r"expect an R² of (\S+)", page.locator("#advice").inner_text())[1]
    expect(page.locator("#held-out-r2")).to_have_text(promised)
    expect(page.get_by_role("row", name="Recommended")).to_contain_text(promised)
    expect(page.get_by_role("row", name="Kept plan 1")).to_contain_text("07:15")
    times = readings(page)

    press(page, "Take it away")
    assert cli(*shown_command(page), "--json").json == design
    assert download(page, "Download the protocol") == Path("protocol.json").read_bytes()
    assert f"{best['held_out']['r2']:.3f}" in download(page, "Download the report").decode()
    page.get_by_text("Python", exact=True).click()
    names = {}
    exec(page.locator(".code pre").inner_text(), names)
    assert json.loads(names["result"].to_json()) == design
    page.get_by_text("Command", exact=True).click()

    press(page, "Use it on new readings")
    Path("new.csv").write_text(
        "person,time,glucose\n" + "".join(f"=new,{time},13{at}\n" for at, time in enumerate(times))
    )
    (expected,) = cli("predict", "protocol.json", "new.csv", "--csv", "estimates.csv", "--json").json[
        "predictions"
    ]
    for at, label in enumerate(times):
        field(page, label).fill(f"13{at}")
    expect_number(page.locator("#estimate-0"), expected["estimate"])
    ends = page.locator("#interval-0").inner_text().split(" to ")
    assert list(map(float, ends)) == pytest.approx([expected["low"], expected["high"]], abs=0.06)
    page.get_by_text("Upload readings").click()
    page.set_input_files("#readings", "new.csv")
    assert download(page, "Download the estimates") == Path("estimates.csv").read_bytes()
    Path("late.csv").write_text("person,time,glucose\nlate,09:10,150\nlate,17:40,120\n")
    press(page, "Change")
    page.set_input_files("#readings", "late.csv")
    expect(page.get_by_role("alert")).to_contain_text("No unit has a reading")
    field(page, "Use readings as they were taken").check()
    assert cli("predict", "protocol.json", "late.csv", "--as-taken", "--csv", "estimates.csv").status == 0
    assert download(page, "Download the estimates") == Path("estimates.csv").read_bytes()
    page.get_by_text("Check it on new data").click()
    pd.read_csv("pilot.csv").eval("glucose = 3 * glucose").to_csv("higher.csv", index=False)
    page.set_input_files("#dense", "higher.csv")
    checked = cli("check", "protocol.json", "higher.csv", "--json").json
    expect(page.locator(".result .answer")).to_contain_text("open this file under “Data”")
    expect(page.locator(".result table")).to_contain_text(f"{checked['held_out']['r2']:.3f}")


def test_the_sizes_and_the_range_of_sparse_data(page, cli):
    def same_by_command(example):
        Path(f"simulated-{example}.csv").write_text(EXAMPLES[example].csv())
        page.get_by_text("Get the same numbers without the app").click()
        return cli(*shown_command(page), "--json").json

    press(page, "Drug exposure")
    expect(page.locator("#facts")).to_be_visible()
    go(page, "Study")
    field(page, "Difference to detect").fill("20%")
    field(page, "Power").fill("80")
    press(page, "Size the trial")
    expect(page.locator("#trial-power-help")).to_contain_text("must be from 0.5 to below 1")
    field(page, "Power").fill("0.9")
    press(page, "Size the trial")
    trial = same_by_command("drug")
    assert trial["power"] == 0.9
    cheapest = next(one for one in trial["protocols"] if one["name"] == trial["cheapest"])
    expect(page.locator(".result .answer")).to_contain_text(
        f"{cheapest['subjects_per_arm']:,} subjects per arm"
    )
    field(page, "Power").fill("0.8")
    expect(page.locator(".result")).to_have_count(0)

    page.get_by_text("Size of a pilot", exact=True).click()
    press(page, "Size the pilot")
    expect(page.locator(".result .answer")).to_contain_text(f"{same_by_command('drug')['subjects_needed']:,}")

    page.get_by_text("A published equation").click()
    field(page, "Equations").fill("20 + 6*x@2")
    press(page, "Test the equation")
    published = next(one for one in same_by_command("drug")["protocols"] if one["name"] == "20 + 6*x@2")
    expect(page.locator(".result table").first).to_contain_text(f"{published['held_out']['r2']:.3f}")

    go(page, "Data")
    press(page, "Choose other data")
    press(page, "Sparse data")
    expect(page.locator("#facts")).to_be_visible()
    go(page, "Plan")
    press(page, "See what the data alone can say")
    press(page, "Find the range")
    Path("simulated-mornings.csv").write_text(EXAMPLES["mornings"].csv())
    page.get_by_text("Get the same numbers without the app").click()
    interval = re.search(r"not identified +(\S+ to \S+)", cli(*shown_command(page)).out)[1]
    expect(page.locator(".result table").first).to_contain_text(interval)


def test_a_decision_and_a_horizon(page, cli):
    def scores(example, *flags):
        Path("pilot.csv").write_text(EXAMPLES[example].csv())
        reading = [f"--{name.replace('_', '-')}={value}" for name, value in EXAMPLES[example].reading.items()]
        protocol = "at:" + ",".join(readings(page))
        return cli("compare", "pilot.csv", *reading, *flags, "--protocol", protocol, "--json").json[
            "protocols"
        ][0]

    press(page, "Daily steps")
    press(page, "Ask a question")
    field(page, "Formula").fill("mean(stesp) >= 8000")
    expect(page.locator("#target-check mark")).to_have_text("s")
    field(page, "Formula").fill("mean(steps) >= 8000")
    press(page, "Make a plan")
    press(page, "Remove the reading")
    decision = scores("steps", "--target", "mean(steps) >= 8000", "--save", "protocol.json")["decision"]
    for name in ("sensitivity", "specificity", "undecided"):
        expect(page.locator(f"#held-out-{name}")).to_have_text(f"{int(100 * decision[name] + 0.5)}%")
    days = readings(page)
    go(page, "Use")
    page.set_input_files("#protocol", "protocol.json")
    for steps, answer in (("13000", "Yes"), ("8000", "Measure more")):
        for day in days:
            field(page, f"{day} d").fill(steps)
        expect(page.locator("#estimate-0")).to_have_text(answer)

    go(page, "Question")
    page.get_by_text("Average", exact=True).click()
    field(page, "A longer period than the pilot's").fill("60d")
    press(page, "Make a plan")
    page.get_by_role("slider").last.press("End")
    assert readings(page)[-1] == "60"
    found = scores("steps", "--target", "mean", "--horizon", "60d")
    expect_number(page.locator("#plain-error"), found["plain_error"]["rmse"])
    expect(page.locator("#held-out-r2")).to_have_count(0)


def test_a_paced_protocol_is_set_beside_fixed_times(page, cli):
    rows = [row for row in EXAMPLES["river"].csv().splitlines() if row.startswith(("time", "1995", "1996"))]
    Path("river.csv").write_text("\n".join(rows))
    page.set_input_files("#source", "river.csv")
    expect(page.locator("#facts")).to_be_visible()
    field(page, "Measurement").select_option("phosphorus")
    field(page, "Period").select_option("week")
    press(page, "Ask a question")
    field(page, "Formula").fill("auc(x * flow)")
    press(page, "All the time")
    press(page, "Make a plan")
    field(page, "Another protocol").fill("paced:flow:2")
    press(page, re.compile("^Compare$"))
    flags = [
        "--time=time",
        "--value=phosphorus",
        "--alongside=flow",
        "--period=week",
        "--target=auc(x * flow)",
    ]
    (paced,) = cli("compare", "river.csv", *flags, "--protocol", "paced:flow:2", "--json").json["protocols"]
    row = page.get_by_role("row", name="paced by flow")
    expect(row).to_contain_text(f"{r2(paced['held_out']['r2'])} ({r2(paced['held_out']['low'])}")


def test_a_faulty_file_is_mended_beside_its_controls(page, cli):
    Path("empty.csv").touch()
    page.set_input_files("#source", "empty.csv")
    expect(page.get_by_role("alert")).to_contain_text("empty.csv")
    press(page, "Choose other data")

    markup = "<img src=x onerror=console.log(1)>"
    rows = [
        f"{unit};03/04/2024 {hour:02d}:00;{'HI' if (unit, hour) == (3, 8) else f'{5 + unit * hour % 7},5'}"
        for unit in range(12)
        for hour in range(24)
    ]
    Path(f"{markup}.csv").write_text(
        "\n".join([f"Patient;Time;{markup}", *rows, f"{markup};03/04/2024 00:00;6"])
    )
    page.set_input_files("#source", f"{markup}.csv")
    dates = page.locator("#data-date_order-help .problem")
    expect(dates).to_be_visible()
    assert not re.search(r"`|--|date_order", dates.inner_text())
    field(page, "Order of dates").select_option("dmy")
    expect(page.get_by_role("alert")).to_contain_text("HI")
    field(page, "Replace marks").fill("HI=22.2")
    expect(page.locator("#facts")).to_contain_text("12units")
    page.get_by_text("Who was left out").click()
    expect(page.locator(".tall")).to_contain_text(markup)

    page.get_by_text("More reading options").click()
    field(page, "Number of bins").press_sequentially("many")
    expect(page.locator("#data-grid-help")).to_contain_text("must be a whole number")
    expect(field(page, "Number of bins")).to_be_focused()
    expect(page.locator("#facts")).to_have_count(0)
    page.reload()
    expect(field(page, "Number of bins")).to_have_value("many")
    field(page, "Number of bins").fill("")
    go(page, "Take away")
    press(page, "Find the best protocol")
    assert cli(*shown_command(page), "--json").json["units"] == 12

    go(page, "Use")
    page.set_input_files("#protocol", "empty.csv")
    expect(page.get_by_role("alert")).to_contain_text("empty.csv is not a saved protocol")
    assert page.locator("main img").count() == 0


def test_work_survives_a_reload_can_be_cancelled_and_keeps_to_its_tab(app, page):
    def cpu_seconds():
        workers = psutil.Process(app.process.pid).children(recursive=True)
        return {worker: worker.cpu_times().user for worker in workers}

    press(page, "Air quality")
    press(page, "Ask a question")
    page.get_by_text("Further constraints and settings").click()
    field(page, "Resamples").fill("100000")  # hours of work
    go(page, "Take away")
    press(page, "Find the best protocol")
    expect(page.get_by_role("status")).to_contain_text(re.compile(r"\d+ of 100000"))
    page.reload()
    expect(page.get_by_role("status")).to_contain_text(re.compile(r"\d+ of 100000"))

    other = page.context.new_page()
    other.goto(app.address)
    press(other, "Daily steps")
    press(other, "Ask a question")
    press(other, "Make a plan")
    press(other, "Find the best protocol")
    expect(other.locator("#advice")).to_be_visible()
    expect(other.locator("g.gain")).to_have_count(1)
    best = readings(other)
    other.reload()
    expect(other.locator("#advice")).to_be_visible()
    assert readings(other) == best
    go(other, "Question")
    field(other, "Number of readings").fill("2")
    go(other, "Plan")
    expect(other.get_by_role("slider")).to_have_count(2)
    expect(other.locator("#advice")).to_have_count(0)
    expect(other.locator("g.gain")).to_have_count(1)

    before = cpu_seconds()
    time.sleep(0.5)
    searcher = max(before, key=lambda worker: worker.cpu_times().user - before[worker])
    press(page, "Cancel")
    expect(page.get_by_text("No recommendation yet")).to_be_visible()
    assert psutil.wait_procs([searcher], timeout=30)[1] == []
    go(page, "Question")
    expect(field(page, "Resamples")).to_have_value("100000")


@pytest.mark.parametrize(
    ("pattern", "flags"),
    [
        ("glucose/case  *.csv", "--time hora --value glucemia --period day --grid 144"),
        ("pk/mavoglurant.csv", "--unit ID,OCC --time TIME --value DV"),
    ],
)
def test_real_files_are_read_as_proposed(page, cli, data, pattern, flags):
    files = sorted(data.glob(pattern))
    Path("pilot").mkdir()
    for file in files:
        shutil.copy(file, "pilot")
    page.set_viewport_size({"width": 768, "height": 1024})
    page.set_input_files("#source", files)
    press(page, "Ask a question")
    press(page, "Make a plan")
    expect(page.get_by_role("slider")).to_have_count(4)
    source = "pilot" if files[1:] else files[0]
    protocol = "at:" + ",".join(readings(page))
    found = cli("compare", source, *flags.split(), "--target", "mean", "--protocol", protocol, "--json").json
    expect_score(page, found["protocols"][0]["held_out"])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
