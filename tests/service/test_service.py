import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from support import Bank, free_port, listening, loans, points, rejected, started, wait_for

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
def test_the_command_serves_the_page_and_logs_no_row(workdir):
    loans().assign(verdict=Bank().predict(loans())).to_csv("loans.csv", index=False)
    port = free_port()
    data = ("dataset=file", "dataset.path=loans.csv", "dataset.outcome=verdict", "model=linear")
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
    with started("-m", "cfx", "serve", *data, "target=yes", "--port", port) as server, client:
        wait_for(lambda: listening(port) or server.poll() is not None)
        assert "What if?" in client.get("/").text
        reply = client.post("/advice", json={"rows": [ROW | {"income": 42.5}]})
        assert "income from 42.5" in reply.text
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


def served(model, X=None, target=1, **options):
    explainer = cfx.Explainer(model, loans() if X is None else X, generator="nice")
    return TestClient(create_app(explainer, target, **options), "http://localhost")


def approves(rows):
    return (points(rows) >= 100).astype(int)


def test_examples_are_made_up_unless_they_are_given():
    X = loans().assign(income=lambda X: X["income"] + X.index / 401, id=lambda X: X.index + 7)
    client = served(approves, X)
    examples = pd.DataFrame(client.get("/columns").json()["examples"])
    assert len(examples) == 20 and not set(examples["id"]) & set(X["id"])
    assert not set(examples["income"]) & set(X["income"][1:])
    assert client.post("/explain", json={"rows": records_of(examples)}).is_success
    given = served(approves, X, examples=X[:2]).get("/columns").json()["examples"]
    assert given == records_of(X[:2])


@pytest.mark.parametrize("path", ["/explain", "/advice", "/predict"])
@pytest.mark.parametrize(("hours", "status"), [([7], 422), ([7, 25], 200), ([8], 503)])
def test_what_a_models_exception_says_reaches_no_client(path, hours, status):
    down = []

    def model(rows):
        down.extend(rows["hours"][rows["hours"] == 8])
        if down or (rows["hours"] == 7).any():
            raise ValueError("hunter2")
        return approves(rows)

    reply = served(model).post(path, json={"rows": [ROW | {"hours": its} for its in hours]})
    assert reply.status_code == status
    assert "The model failed (ValueError)" in reply.text and "hunter2" not in reply.text


def test_a_hanging_model_shows_until_it_answers_again():
    freed = threading.Event()

    def model(rows):
        if (rows["hours"] == 7).any():
            freed.wait(60)
        return approves(rows)

    with served(model, seconds=0.2) as client:
        assert client.post("/explain", json={"rows": [ROW | {"hours": 7}]}).status_code == 503
        assert client.get("/health").status_code == 503
        assert client.post("/predict", json={"rows": [ROW]}).status_code == 503
        freed.set()
        wait_for(lambda: client.get("/health").is_success)
        assert client.post("/predict", json={"rows": [ROW]}).is_success


@pytest.mark.slow
def test_abandoned_requests_are_dropped_and_sigterm_ends_a_stuck_server(workdir):
    loans().to_csv("loans.csv", index=False)
    Path("slow.py").write_text(
        "import pathlib, time\n"
        "def model(rows):\n"
        "    if (rows['hours'] == 7).any():\n"
        "        open('asked', 'a').write('x')\n"
        "        while not pathlib.Path('open').exists():\n"
        "            time.sleep(0.05)\n"
        "    return (rows['income'] > 60) * 1\n"
    )
    Path("m.pkl").write_bytes(b"cslow\nmodel\n.")
    port, job = free_port(), "dataset=file dataset.path=loans.csv model=saved model.path=m.pkl"
    command = (
        "-m",
        "cfx",
        "serve",
        *job.split(),
        "generator=nice",
        "--port",
        port,
        "--seconds",
        30,
    )
    url = f"http://127.0.0.1:{port}"
    with started(*command) as server, httpx.Client(base_url=url, trust_env=False) as client:

        def ask_and_leave():
            with pytest.raises(httpx.TimeoutException):
                client.post("/predict", json={"rows": [ROW | {"hours": 7}]}, timeout=0.3)

        wait_for(lambda: "Serving" in Path("process.log").read_text())
        client.get("/health", timeout=60)
        for _ in range(4):
            ask_and_leave()
        time.sleep(1)
        Path("open").touch()
        assert client.post("/predict", json={"rows": [ROW]}).is_success
        assert Path("asked").read_text() == "x"
        Path("open").unlink()
        ask_and_leave()
        server.terminate()
        assert server.wait(30) == 0


def test_tokens_follow_the_rules_of_http_also_under_a_prefix(explainer):
    outer = FastAPI()
    outer.mount("/cfx", create_app(explainer, "yes", token="s3cret"))
    client = TestClient(outer, "http://localhost")
    assert all(client.get(f"/cfx/{path}").is_success for path in ("", "health"))
    for header, challenge in (
        ("", 'Bearer realm="cfx"'),
        ("Basic s3cret", 'Bearer realm="cfx"'),
        ("Bearer S3CRET", 'Bearer realm="cfx", error="invalid_token"'),
        ("bearer  s3cret", None),
    ):
        reply = client.get("/cfx/columns", headers={"Authorization": header})
        assert reply.headers.get("WWW-Authenticate") == challenge
        assert reply.status_code == (401 if challenge else 200)
    described = client.get("/cfx/openapi.json").json()
    ((name, scheme),) = described["components"]["securitySchemes"].items()
    assert scheme == {"type": "http", "scheme": "bearer"}
    assert described["paths"]["/explain"]["post"]["security"] == [{name: []}]
    assert "security" not in described["paths"]["/health"]["get"]


def test_levels_that_json_cannot_hold_come_back_as_they_went():
    X = loans().assign(band=lambda X: pd.cut(X["income"], [-1, 40, 100]))
    X["day"] = pd.Categorical(pd.to_datetime(["2024-01-01", "2024-02-01"] * 200))
    client = served(lambda rows: (rows["band"].cat.codes == 1) * 1, X)
    reply = client.post("/explain", json={"rows": client.get("/columns").json()["examples"]})
    assert {row["band"] for row in reply.json()["table"] if row["rank"]} == {"(40, 100]"}
