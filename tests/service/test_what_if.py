"""The what-if page in a real browser. The bank approves from 100 points."""

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect
from support import TYPED, Bank, applicants, loans, points, serving

import cfx
from cfx.service import create_app

expect.set_options(timeout=20_000)
WORDS = {"features": {"income": {"label": "pay", "unit": "€"}, "hours": "<i>hours"}}


@pytest.fixture(scope="module")
def address():
    explainer = cfx.Explainer(Bank(), loans(), labels=WORDS)
    examples = applicants(income=[90.0, 60.0, 60.0], education=["school", "school", "doctorate"])
    with serving(
        create_app(explainer, cfx.Target("yes", probability=0.5), examples=examples)
    ) as its:
        yield its


def field(page, label):
    return page.get_by_label(label, exact=True)


@pytest.mark.parametrize("locale", TYPED)
def test_a_number_is_read_as_it_was_meant_or_refused(address, page, locale):
    page = page.context.browser.new_page(locale=locale)
    page.goto(address)
    expect(page.locator("#advice")).to_contain_text("Apply")
    for typed, meant in TYPED[locale].items():
        assert page.evaluate("(typed) => readNumber(typed, false).value", typed) == meant, typed
    with page.expect_request("**/what_if") as sent:
        field(page, "pay").fill("70,50")
    assert sent.value.post_data_json["rows"][0]["income"] == 70.5
    field(page, "pay").fill("36-")
    expect(page.locator("#verdict")).to_contain_text("No verdict Correct this first: pay.")
    expect(field(page, "pay")).to_have_accessible_description(
        "This is not a number. Type one such as 2500" + (".5." if locale == "en-GB" else ",5.")
    )


def test_turns_options_locks_and_cautions_on_a_phone(address, page):
    page.set_viewport_size({"width": 390, "height": 600})
    page.goto(address)
    verdict, pay = page.locator("#verdict"), field(page, "pay")
    expect(pay).to_have_value("60")
    expect(verdict).to_contain_text("Goal: yes with probability ≥ 0.5")
    assert page.locator("#example option").all_inner_texts()[:2] == [
        "Example 1: yes",
        "Example 2: no",
    ]
    assert page.locator("#target").is_hidden()
    expect(page.locator(".turn").first).to_have_text("Meets the goal at €80 or more")
    expect(page.locator(".turn").last).to_have_text("Meets the goal at 40")
    expect(page.locator("#why")).to_contain_text("education: school")
    place = page.locator("#fields").evaluate("(its) => its.offsetTop")
    page.get_by_text("Apply").first.click()
    expect(page.locator("#prediction")).to_contain_text("yes (")
    field(page, "<i>hours").fill("-5")
    pay.fill("")
    expect(verdict).to_contain_text(
        "the verdict means little: <i>hours. Left blank, and scored as unknown: pay."
    )
    expect(verdict).to_be_in_viewport(ratio=1)
    assert page.locator("#fields").evaluate("(its) => its.offsetTop") == place
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    page.click("#reset")
    pay.fill("30")
    for label in ("pay", "education", "owner"):
        page.get_by_label(f"May {label} change?").select_option("locked")
    expect(page.locator("#reason")).to_contain_text("There is one if pay may change.")
    expect(page.locator("#reason")).to_contain_text("The nearest miss")
    page.get_by_text("Allow it").click()
    expect(page.locator("#advice")).to_contain_text("Raise pay from €30")
    page.select_option("#example", "2")
    expect(field(page, "education")).to_have_accessible_description(
        "The training rows never have this. Choose another."
    )


def test_formulas_follow_and_rules_get_their_columns_and_troubles_are_plain(page):
    X = pd.get_dummies(loans()[["income", "hours", "education"]], dtype=int)
    X["total"] = X["income"] + X["hours"]
    limits = cfx.Constraints(formulas=["total = income + hours"], rules=["income <= cap"])
    explainer = cfx.Explainer(
        lambda rows: rows["total"] + rows["education_degree"], X, task="regression"
    )
    example = X[:1].assign(income=50.0, hours=20, total=70.0, cap=95)
    with serving(
        create_app(explainer, (100, 130), constraints=limits, examples=example, token="right")
    ) as address:
        page.goto(address)
        problem = page.locator("#problem")
        expect(problem).to_contain_text("needs a token")
        page.fill("#token", "wrong")
        expect(problem).to_contain_text("not the server's")
        page.fill("#token", "right")
        expect(page.locator("#advice")).to_contain_text("That also takes total")
        expect(page.locator("#goal")).to_have_text("Goal: 100 to 130")
        expect(field(page, "cap")).to_have_value("95")
        field(page, "education").select_option(label="degree")
        field(page, "income").fill("85")
        expect(field(page, "total")).to_have_value("105")
        expect(page.locator("#prediction")).to_have_text("106")
        field(page, "hours").fill("")
        expect(field(page, "total")).to_have_value("")
        expect(page.locator("#prediction")).to_have_text("No verdict")
        for fail, words in (
            (lambda route: route.fulfill(status=502, body="<h1>Bad Gateway"), "not answering"),
            (lambda route: route.abort(), "cannot be reached"),
        ):
            page.route("**/what_if", fail, times=1)
            page.click("#reset")
            expect(problem).to_contain_text(words)
            page.get_by_text("Try again").click()
            expect(page.locator("#prediction")).to_contain_text("7")


def test_the_service_gives_the_reasons_that_python_does():
    explainer, rows = cfx.Explainer(Bank(), loans(), None, "nice", labels=WORDS), loans(6, seed=3)
    client = TestClient(create_app(explainer, "yes"), "http://localhost")
    reply = client.post("/reasons", json={"rows": rows.to_dict("records"), "n": 2}).json()
    expected = cfx.reasons(explainer, rows, "yes", n=2)
    assert [{name: its[name] for name in expected} for its in reply["reasons"]] == expected.to_dict(
        "records"
    )
    assert expected["query"].nunique() == (points(rows) < 100).sum()
