from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient
from support import Bank, free_port, listening, loans, rejected, started, wait_for

import cfx
from cfx.files.writing import records_of
from cfx.generators import Frontier
from cfx.service import create_app

ROW = {"income": 50.0, "hours": 25, "education": "school", "owner": False}
LIMITS = cfx.Constraints(fixed=["owner"], ranges={"income": (0, 70)}, max_changes=2)


@pytest.fixture(scope="module")
def explainer():
    return cfx.Explainer(Bank(), loans(), generator=Frontier(robustness=0, plausible=False))


@pytest.fixture(scope="module")
def client(explainer):
    return TestClient(create_app(explainer, "yes", constraints=LIMITS, k=3), "http://127.0.0.1")


def test_requests_at_the_same_time_get_pythons_answers(explainer, client):
    rows = rejected(6)
    with client, ThreadPoolExecutor(6) as pool:
        replies = list(
            pool.map(lambda row: client.post("/explain", json={"rows": [row]}), records_of(rows))
        )
    for i, reply in enumerate(replies):
        alone = explainer.explain(rows.iloc[[i]].set_axis([0]), "yes", k=3, constraints=LIMITS)
        assert reply.json() == {"table": records_of(alone.table())} and len(alone.scores)


@pytest.mark.parametrize(
    "asked",
    [
        {"ranges": {"income": [0, 1000], "hours": [0, 1000]}, "max_changes": 9},
        {"changeable": ["owner", "income", "hours"]},
        {"allowed": {"income": [70, 100], "hours": [30, 90]}},
        {"ranges": {"income": [90, 100]}},
    ],
)
def test_a_request_cannot_loosen_the_servers_constraints(client, asked):
    table = client.post("/explain", json={"rows": [ROW], "constraints": asked}).json()["table"]
    for option in table:
        assert option["status"] != "not_found" and option["changed"] <= 2
        assert option["income"] <= 70 and option["hours"] <= 40 and option["owner"] is False


def test_a_request_can_tighten_them(client):
    body = {"rows": [ROW], "constraints": {"fixed": ["income"], "rules": ["hours >= 32"]}}
    (option,) = client.post("/explain", json=body).json()["table"]
    assert (option["income"], option["hours"], option["education"]) == (50, 32, "degree")


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"rows": [ROW, ROW | {"hours": "many"}]}, "rows[1].hours"),
        ({"rows": [ROW | {"education": "<b>"}]}, "rows[0].education"),
        ({"rows": [ROW | {"hours": [1]}]}, "rows[0].hours"),
        ({"rows": [{"income": 1}]}, "rows[0].hours is missing"),
        ({"rows": [ROW] * 101}, "at most 100"),
        ({"rows": [ROW], "k": 0}, "k:"),
        ({"rows": [ROW], "target": "maybe"}, "target"),
        ({"rows": [ROW], "constraints": {"_target_": "os.getcwd"}}, "constraints._target_"),
        ({"rows": [ROW], "constraints": {"fixed": ["wage"]}}, "wage"),
        ({"rows": [ROW], "constraints": {"rules": ["open('x') > 1"]}}, "Cannot use the rule"),
    ],
)
def test_a_bad_request_names_its_field(client, body, named):
    reply = client.post("/explain", json=body)
    assert reply.status_code == 422 and named in reply.json()["detail"]


def test_hosts_tokens_and_sizes_are_checked(explainer, client):
    assert client.get("/health", headers={"Host": "other.test"}).status_code == 400
    assert client.post("/explain", content=b" " * 1_000_001).status_code == 413
    assert client.post("/explain", content=iter([b" " * 600_000] * 2)).status_code == 413
    assert "/explain" in client.get("/openapi.json").json()["paths"]
    locked = TestClient(create_app(explainer, "yes", token="s3cret"), "http://localhost:8000")
    assert locked.get("/health").status_code == 200 and locked.get("/columns").status_code == 401
    for token, status in (("wrong", 401), ("s3cret", 200)):
        headers = {"Authorization": f"Bearer {token}"}
        assert locked.post("/explain", json={"rows": [ROW]}, headers=headers).status_code == status


def test_another_address_needs_a_token(cli, monkeypatch):
    monkeypatch.delenv("CFX_TOKEN", raising=False)
    assert "set CFX_TOKEN" in cli("serve", "--host", "127.0.0.2", code=1)


@pytest.mark.slow
def test_the_what_if_page_follows_edits_and_locks(workdir, page):
    from playwright.sync_api import expect

    table = loans().assign(verdict=Bank().predict(loans())).rename(columns={"hours": "<i>hours"})
    table.to_csv("loans.csv", index=False)
    port = free_port()
    data = ("dataset=file", "dataset.path=loans.csv", "dataset.outcome=verdict", "model=linear")
    with started("-m", "cfx", "serve", *data, "target=yes", "--port", port) as server:
        wait_for(lambda: listening(port) or server.poll() is not None)
        assert httpx.get(f"http://127.0.0.1:{port}/health", timeout=120, trust_env=False).is_success
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(f"http://127.0.0.1:{port}/")
        expect.set_options(timeout=60_000)
        page.get_by_label("<i>hours", exact=True).fill("20")
        page.get_by_label("income", exact=True).fill("100")
        expect(page.locator("#prediction")).to_contain_text("yes (")
        page.get_by_label("income", exact=True).fill("42.5")
        expect(page.locator("#advice")).to_contain_text("income from 42.5")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        page.get_by_label("May income change?").select_option("locked")
        expect(page.locator("#advice")).not_to_contain_text("income")
    assert "42.5" not in Path("process.log").read_text()


@pytest.mark.parametrize("asked", [{"increase_only": ["total"]}, {"ranges": {"total": [0, 80]}}])
def test_limits_on_a_feature_that_follows_from_others_hold_too(asked):
    X = loans().assign(total=lambda X: X["income"] + X["hours"])
    limits = cfx.Constraints(
        formulas=["total = income + hours"],
        changeable=["income"],
        decrease_only=["total"] if "increase_only" in asked else None,
    )
    app = create_app(cfx.Explainer(Bank(), X), "yes", constraints=limits)
    body = {"rows": [ROW | {"total": 75.0}], "constraints": asked}
    reply = TestClient(app, "http://127.0.0.1").post("/explain", json=body)
    assert [option["status"] for option in reply.json()["table"]] == ["not_found"]
