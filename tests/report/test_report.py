"""report.html in a real browser."""

from support import Bank, loans, points

import cfx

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
