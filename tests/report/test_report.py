"""report.html in a real browser."""

from playwright.sync_api import expect
from support import Bank, loans, points, rejected

import cfx
from cfx.generators import Frontier

MARKUP = "</script><b id=injected>{{ 7*7 }}</b>"


def test_the_report_filters_and_shows_text_as_text(page, tmp_path):
    X = loans().assign(**{MARKUP: "x"})
    queries = X[points(X) < 100].head(25).assign(note=MARKUP)
    queries.index = [f"A{i}" for i in range(25)]
    result = cfx.Explainer(Bank(), X).explain(queries, "yes")
    result.to_html(tmp_path / "report.html", title=MARKUP)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((tmp_path / "report.html").as_uri())

    def shown():
        return page.inner_text("#showing")

    assert shown() == f"Showing 1 to 10 of 25 queries, with {len(result.scores)} options"
    assert page.inner_text("h1") == MARKUP
    assert page.locator("#injected").count() == 0
    assert page.locator("#scatter circle").count() > 0
    assert page.inner_text("#features td") == result.changes["feature"].value_counts().index[0]
    page.click("#next")
    assert page.inner_text("article h3").startswith("Query A10")

    page.fill("#cap", "1")
    assert shown().endswith(f"with {(result.scores['changed'] == 1).sum()} options")
    page.fill("#cap", "")
    page.click("text=Exclude features")
    page.check("#exclude label:has-text('income') input")
    without = len(result.scores) - (result.changes["feature"] == "income").sum()
    assert shown().endswith(f"with {without} options")
    page.uncheck("#exclude label:has-text('income') input")

    page.fill("#find", "a1")
    assert page.locator("article").count() == 1
    change = result.changes.query("query == 'A1' and rank == 1").iloc[0]
    assert (
        f"{change['feature']} from {change['before']:g} to {change['after']:g}"
        in page.inner_text("article li")
    )
    assert (len(requests), errors) == (1, [])


def test_totals_ranks_and_printing_follow_the_filters(page, tmp_path):
    queries = rejected(6).set_axis([f"A{i}" for i in range(6)])
    result = cfx.Explainer(Bank(), loans(), generator=Frontier(robustness=0)).explain(
        queries, "yes"
    )
    result.to_html(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    page.click("text=Exclude features")
    page.check("#exclude label:has-text('income') input")
    page.fill("#cap", "1")
    with_income = result.changes.query("feature == 'income'").set_index(["query", "rank"]).index
    left = result.scores.drop(with_income).query("changed == 1").reset_index()
    stranded = 6 - left["query"].nunique()
    assert 0 < stranded < 6 and f"{stranded}\nnone left" in page.inner_text("#totals")
    ranks = page.eval_on_selector_all("article li", "(items) => items.map((li) => li.value)")
    assert ranks == list(left["rank"]) and max(ranks) > 1
    page.select_option("#status", "hidden")
    assert page.locator("article").count() == stranded

    page.goto("about:blank")
    page.go_back()
    expect(page.locator("article")).to_have_count(stranded if page.input_value("#status") else 6)

    page.goto((tmp_path / "report.html").as_uri() + "?fresh")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("main").bounding_box()["y"] < page.locator(".charts").bounding_box()["y"]
    page.fill("#find", "A2")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    printed = page.inner_text("body")
    assert "Query A2" in printed and "A1" not in printed and "What changes most" not in printed
