"""report.html in a real browser."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect
from sklearn.tree import DecisionTreeClassifier
from support import Bank, loans, points, rejected, words_broken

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
    assert 0 < stranded < 6 and f"{stranded}\noptions hidden" in page.inner_text("#totals")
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
    assert page.locator("#find").bounding_box()["y"] < 800 and words_broken(page) == []
    page.fill("#find", "A2")
    page.fill("#cap", "1")
    printed = as_printed(page)
    assert "Reference: A2" in printed and "A1" not in printed and "%" not in printed
    assert page.locator("#letter ul li").count() == len(result.scores.loc["A2"])
    assert page.locator("#letter ol li").count() == (result.reasons["query"] == "A2").sum()


def as_printed(page):
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    return page.inner_text("body")


def test_the_report_speaks_in_the_labels_words_and_prints_its_whole_list(page):
    X = pd.DataFrame({"util": range(101), "late": [0, 1] * 50 + [0]})
    model = DecisionTreeClassifier().fit(X, (X["util"] < 20) & (X["late"] == 0))
    words = {"features": {"util": {"label": "card use", "unit": "%"}, "late": "late payments"}}
    queries = pd.DataFrame({"util": 90, "late": [0] * 11 + [1]}, [np.nan, *range(11)])
    limits = cfx.Constraints(fixed=["late"])
    result = cfx.Explainer(model, X, None, "exact", labels=words).explain(
        queries, True, k=1, constraints=limits
    )
    page.set_content(result.to_html())
    assert "percentage points" in page.inner_text("#features")
    printed = as_printed(page)
    assert page.locator("article").count() == 12 and "Query without an ID" in printed
    assert page.locator(".status").last.inner_text() == "proved to have none"
    assert "«These stay as they are: late payments»" in printed
    assert repr(result.head(1)).startswith("1 counterfactual for 1 query:")
