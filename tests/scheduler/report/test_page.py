"""The page, in headless Chromium."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_until
from harness.bookings import Scene, container, turned_away, usage, use
from harness.browser import TIMEOUT, Browser
from harness.scheduler import Scheduler
from scheduler.report.agents import Agents

SHARE = "e.getBoundingClientRect().width / e.parentNode.getBoundingClientRect().width"
REFRESH = "document.dispatchEvent(new Event('visibilitychange'))"


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


@contextlib.contextmanager
def showing(scene, **answers):
    with Agents(scene, **answers) as agents, Scheduler(scene.server, agents.flag) as scheduler:
        yield scheduler.ready()


def expect(browser, selector, texts, expression="e.innerText"):
    with contextlib.suppress(AssertionError):
        wait_until(lambda: browser.each(selector, expression) == texts, timeout=TIMEOUT)
    assert browser.each(selector, expression) == texts


def assert_fits_any_window(browser):
    for width in (360, 800, 1280):
        browser.resize(width, 800)
        assert browser.evaluate("document.documentElement.scrollWidth") == width


class TestABusyCluster:
    @pytest.fixture(scope="class")
    def busy(self, api_server):
        with Scene(api_server) as scene:
            scene.node("alpha", cards=2, annotations={"hami.io/device-cordon": "alpha-1"})
            draining = {"state": "draining", "reason": "driver upgrade"}
            scene.node("beta", card={"health": False, "type": "NVIDIA H100"}, agent=draining)
            first = scene.book("trainer", "alpha-0", 4096, 30)
            second = scene.book("web", "alpha-0", 2048, 20)
            scene.book("notebook", "beta-0", 1024, namespace=scene.system)
            main = container(gpu=2, gpumem=8192, gpucores=50)
            scene.pod("late", main, status=turned_away("1/2 CardInsufficientMemory"))
            tenants = [
                (first, use("alpha-0", 3072, 45)),
                (second, use("alpha-0", 512, 5, unenforced_processes=1)),
            ]
            alpha = usage([use("alpha-0", 3584, 50)], tenants, node="alpha")
            with showing(scene, alpha=alpha, beta=500) as scheduler:
                yield scene, scheduler.urls["page"]

    @pytest.fixture
    def page(self, browser, busy):
        browser.open(busy[1])
        browser.wait_for(".slice .borrowing")  # Which only the agent knows of.
        return browser

    def test_bars_are_cut_into_tenants_booked_against_used(self, page):
        assert page.each(".memory .slice") == ["trainer", "web", "notebook"]
        assert page.each(".memory .slice", SHARE) == pytest.approx([0.4, 0.2, 0.1], abs=0.005)
        assert page.each(".memory .used", SHARE) == pytest.approx([0.75, 0.25, 0], abs=0.005)
        assert page.each(".compute .slice", SHARE) == pytest.approx([0.3, 0.2], abs=0.005)
        assert page.each(".compute .used", SHARE) == pytest.approx([1, 0.25], abs=0.005)
        colours = page.each(".memory .slice", "getComputedStyle(e).backgroundColor")
        assert colours[0] == colours[1] != colours[2]
        assert page.each(".compute .used", "e.matches('.borrowing')") == [True, False]

    def test_the_figures_are_written_out(self, page, busy):
        team = busy[0].team
        assert page.each("#totals .figure") == ["2", "3", "23%", "17%", "3"]
        assert page.each(".card .row > span")[:4] == ["3.5 GiB", "6 GiB", "50%", "50%"]
        assert page.each("#namespaces span") == sorted([team, busy[0].system])
        assert page.each(".memory .slice", "e.title")[0] == (
            f"{team}/trainer (main)\nmemory: 3 GiB of 4 GiB\ncompute: 45% of 30%"
        )
        page.each("summary", "e.click()")
        assert page.each("details tbody tr")[1:] == [
            f"0\t{team}/web (main)\t512 MiB of 2 GiB\t5% of 20%",
            f"0\t{busy[0].system}/notebook (main)\t– of 1 GiB\t–, no limit",
        ]

    def test_what_is_amiss_is_marked(self, page):
        assert page.each(".badge") == ["limit not in force", "cordoned", "unhealthy"]
        assert page.each(".node > p") == [
            "Closed to new pods: agent is draining: driver upgrade",
            "Use is unknown: asking its agent failed: status 500",
        ]

    def test_waiting_pods_have_their_reasons(self, page, busy):
        name, asks, _, reason = page.each("#waiting-rows td")
        assert (name, asks) == (f"{busy[0].team}/late", "2 × 8 GiB, 50% compute")
        assert reason == "1/2 CardInsufficientMemory"

    def test_the_filter(self, page, busy):
        for words, nodes, waiting in [
            ("h100", ["beta"], 0),
            (busy[0].team, ["alpha"], 1),
            ("unhealthy", ["beta"], 0),
            ("InsufficientMemory", [], 1),
            ("beta notebook", ["beta"], 0),
            ("beta trainer", [], 0),
            ("TRAINER", ["alpha"], 0),
        ]:
            page.type("#filter", words)
            expect(page, "h3", nodes)
            assert len(page.each("#waiting-rows tr")) == waiting
        assert page.each(".memory .faded") == ["web"]

        page.open(page.evaluate("location.href"))
        expect(page, "h3", ["alpha"])
        assert page.each("#filter", "e.value") == ["TRAINER"]

    def test_it_loads_nothing_from_elsewhere_and_logs_no_error(self, page, busy):
        paths = {url.removeprefix(busy[1]).partition("?")[0] for url in page.requests}
        assert paths - {"data:,"} == {"/", "/page.css", "/page.js", "/view.json", "/usage.json"}
        assert page.errors == []

    def test_it_fits_any_window_and_follows_the_colour_scheme(self, page):
        assert_fits_any_window(page)
        for scheme, is_light in (("dark", False), ("light", True)):
            page.prefer(scheme)
            red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
            assert (int(red) > 128) == is_light


def test_it_follows_the_cluster_and_says_when_it_cannot(browser, scene):
    scene.node("a")
    with showing(scene) as scheduler:
        browser.open(scheduler.urls["page"])
        browser.wait_for(".card")
        scene.book("first", "a-0", 1024)
        expect(browser, ".memory .slice", ["first"])  # With nobody's help.

        browser.each("summary", "e.click()")
        scene.book("second", "a-0", 1024)
        wait_until(lambda: "second" in scheduler.request("GET", "/view.json", on="page")[1])
        browser.evaluate(REFRESH)
        expect(browser, ".memory .slice", ["first", "second"])
        assert browser.each("details", "e.open") == [True]
    browser.evaluate(REFRESH)
    assert "not up to date" in browser.wait_for("#trouble:not([hidden])")[0]
    assert browser.each(".memory .slice") == ["first", "second"]


def test_hostile_words_stay_text(browser, scene):
    markup = '"><img src=x onerror=document.title=1></div><script>document.title=1</script>'
    long_name = "n" * 63
    scene.node(
        "a", card={"type": markup, "id": "<b>-0"}, agent={"state": "waiting", "reason": markup}
    )
    scene.node(long_name)
    scene.book("p" * 253, f"{long_name}-0", 1024)
    scene.pod("late", container(gpu=1), status=turned_away(markup + "x" * 2000))
    with showing(scene, a=b"<img src=x>") as scheduler:
        browser.open(f"{scheduler.urls['page']}/#filter=<img")
        assert "<img" in browser.wait_for(".node > p:not(.bad)")[0]
        for selector in (".card .title", ".node > p.bad", "#waiting-rows"):
            assert markup in browser.each(selector)[0]
        assert browser.each("body img, body script, body b") == []
        assert (browser.evaluate("document.title"), browser.errors) == ("Aliquot", [])

        browser.type("#filter", " ")
        expect(browser, "h3", ["a", long_name])
        browser.each("summary", "e.click()")
        assert_fits_any_window(browser)
        with pytest.raises(AssertionError, match="TrustedHTML"):
            browser.evaluate("document.body.innerHTML = '<b></b>'")


def test_a_thousand_nodes_are_as_light_as_a_screenful(browser, scene):
    def add(number):
        name = f"n{number:03}"
        scene.node(name, cards=8, agent=None)
        if number % 10 == 9:
            scene.book(f"job-{number}", f"{name}-7", 1024)
            scene.pod(f"late-{number}", container(gpu=9), status=turned_away("too few cards"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(1000)))
    with showing(scene) as scheduler:
        browser.open(scheduler.urls["page"])
        expect(browser, "h3", [f"n{number:03}" for number in range(24)])
        assert browser.each("#totals .figure")[:2] == ["1,000", "8,000"]
        assert browser.each("#waiting-count, #position") == ["the first 50 of 100 pods", "1 of 42"]
        assert browser.evaluate("document.querySelectorAll('*').length") < 3000
        assert len(scheduler.request("GET", "/view.json", on="page")[1]) < 100_000

        browser.each("#next", "e.click()")
        expect(browser, "h3", [f"n{number:03}" for number in range(24, 48)])
        browser.type("#filter", "job-999")
        expect(browser, "h3", ["n999"])
        assert browser.each("#node-count, .memory .slice") == ["1 of 1,000", "job-999"]
