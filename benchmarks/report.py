"""Print the size of a profile's HTML report, and how fast Chromium draws it and follows a range.

python benchmarks/report.py [PROFILE]

Needs Linux, playwright and chromium. Exits with 1 above 5 MB, 1.5 s to draw or 0.2 s to follow.
"""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from workloads import Bench

MOST_BYTES, MOST_TO_DRAW, MOST_TO_FOLLOW = 5_000_000, 1.5, 0.2
_WHEN_DRAWN = """() => new Promise((done) =>
    new PerformanceObserver((marks) => done(marks.getEntries()[0].startTime))
        .observe({type: "mark", buffered: true}))"""
_TIME_THE_RELEASE = """() => {
    window.followed = new Promise((done) => addEventListener("pointerup", (event) =>
        requestAnimationFrame(() => setTimeout(() => done(performance.now() - event.timeStamp)))));
}"""


def follow_time(page: Page) -> float:
    """Seconds from the end of a drag over most of the timeline to the paint that shows it."""
    box = page.locator("#axis").bounding_box()
    assert box
    page.evaluate(_TIME_THE_RELEASE)
    page.mouse.move(box["x"] + 0.05 * box["width"], box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 5)
    page.mouse.up()
    seconds: float = page.evaluate("followed") / 1000
    assert "#range=" in page.evaluate("location.hash")
    return seconds


def page_times(report: Path, runs: int) -> tuple[list[float], list[float], str]:
    """Seconds to the first full paint and to follow a range, in new sessions; what was thinned."""
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    times, follows, thinning = [], [], ""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for _ in range(runs):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(report.as_uri())
            page.wait_for_selector("body[aria-busy=false]")
            times.append(page.evaluate(_WHEN_DRAWN) / 1000)
            if page.locator("#axis").count():
                follows.append(follow_time(page))
            thinning = page.inner_text("#thinning")
            page.close()
    return times, follows, thinning


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("profile", nargs="?", type=Path, help="default: the large Firefox profile")
    parser.add_argument("--corpus", type=Path, default=Path(__file__).parents[2] / "shared/corpus")
    parser.add_argument("--runs", type=int, default=5, help="the median of this many is shown")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:  # Chromium calls home
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        os.execvp("unshare", [*unshare, sys.executable, *sys.argv, "--isolated"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bench, report = Bench({}, arguments.corpus, folder), folder / "report.html"
        source = arguments.profile or folder / bench.large("firefox-70s.gecko.json")
        began = time.perf_counter()
        command = [sys.executable, "-m", "profedit", "-q", "-i", str(source), "-o", str(report)]
        subprocess.run(command, check=True)
        written, size = time.perf_counter() - began, report.stat().st_size
        times, follows, thinning = page_times(report, arguments.runs)
    drawn = statistics.median(times)
    print(f"Size: {size / 1e6:.2f} MB, converted in {written:.1f} s")
    print(f"Drawn in: {drawn:.2f} s (from {min(times):.2f} to {max(times):.2f})")
    followed = statistics.median(follows or [0])
    if follows:
        print(f"Follows a range in: {followed:.3f} s ({min(follows):.3f} to {max(follows):.3f})")
    print(thinning)
    sys.exit(size >= MOST_BYTES or drawn > MOST_TO_DRAW or followed > MOST_TO_FOLLOW)


if __name__ == "__main__":
    main()
