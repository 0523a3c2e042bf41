"""How quickly the app follows a drag, in Chromium: python benchmarks/app.py data/glucose [TARGET]

The times run from the mouse's event to the frame that shows the new figure. They are set beside one `compare`.
"""

import shutil
import statistics
import subprocess
import sys
import time

from playwright.sync_api import Page, sync_playwright

import obsval

READING = {"time": "hora", "value": "glucemia", "period": "day"}
DRAGS = 12
MOVES = 5  # in each drag

# After the next event of this type, the milliseconds until a frame in which the selector matches.
STOPWATCH = """([type, selector]) => {
    window.lap = new Promise((resolve) => addEventListener(type, (event) => {
        const look = () => document.querySelector(selector)
            ? resolve(performance.now() - event.timeStamp) : requestAnimationFrame(look);
        requestAnimationFrame(look);
    }, { once: true }));
}"""
ERROR_SHOWN = '.score [aria-busy="false"] #model-error'


def drags(page: Page) -> tuple[list[float], list[float]]:
    """Seconds for each move and each drop. No position comes twice, so no answer is a remembered one."""
    moves = []
    drops = []
    for number in range(DRAGS):
        page.wait_for_selector("g.gain")
        knob = page.locator(f"#reading-{number % 4} .knob").bounding_box()
        x = knob["x"] + knob["width"] / 2
        y = knob["y"] + knob["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        for move in range(1, MOVES + 1):
            page.evaluate(STOPWATCH, ["pointermove", ERROR_SHOWN])
            page.mouse.move(x - 5 * move, y)
            moves.append(page.evaluate("lap") / 1000)
        page.evaluate(STOPWATCH, ["pointerup", "#held-out-error"])
        page.mouse.up()
        drops.append(page.evaluate("lap") / 1000)
    return moves, drops


def in_browser(address: str, target: str) -> dict[str, list[float]]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1366, "height": 800})
        page.set_default_timeout(300_000)
        page.goto(address)
        page.get_by_role("button", name="Ask a question").click()
        page.get_by_label("Formula", exact=True).fill(target)
        page.get_by_role("button", name="Make a plan").click()
        began = time.perf_counter()
        page.wait_for_selector("#held-out-error")
        opening = time.perf_counter() - began
        moves, drops = drags(page)
        browser.close()
    return {
        "The model's error, after a move": moves,
        "The held-out score, after a drop": drops,
        "Opening the plan, to its first score": [opening],
    }


def one_compare(folder: str, target: str) -> float:
    began = time.perf_counter()
    obsval.compare(folder, target=target, protocols=["even:4", "at:07:00,12:00,18:00,22:00"], **READING)
    return time.perf_counter() - began


def main(folder: str, target: str = "mean") -> None:
    flags = [f"--{name}={value}" for name, value in READING.items()]
    command = [sys.executable, "-m", "obsval", "app", folder, *flags, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
        try:
            times = in_browser(app.stdout.readline().strip(), target)
        finally:
            app.terminate()
    times["One `compare` of two protocols"] = [one_compare(folder, target) for _ in range(4)][1:]
    print("| Seconds | Median | Slowest | Runs |\n|---|---|---|---|")
    for name, seconds in times.items():
        print(f"| {name} | {statistics.median(seconds):.2f} | {max(seconds):.2f} | {len(seconds)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
