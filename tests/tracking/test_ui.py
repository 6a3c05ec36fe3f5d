"""The MLflow UI."""

from pathlib import Path

import pytest
from support import QUICK, mlflow_server, runs_in

pytestmark = pytest.mark.slow


def test_the_ui_shows_a_sweeps_runs_and_their_report(cli, page):
    cli("-m", *QUICK, "generator.l=3,4")
    run = runs_in()[0]
    with mlflow_server() as (server, _):
        link = next(word for word in Path("ui.log").read_text().split() if "workflowType" in word)
        page.set_default_timeout(90_000)
        page.goto(link)
        for name in ("l=3", "l=4"):
            page.get_by_text(name, exact=True).first.wait_for()
        page.get_by_role("columnheader", name="coverage").first.wait_for()
        page.goto(
            f"{server}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}/artifacts/report.html"
        )
        report = page.frame_locator("iframe")
        assert "2 queries" in report.locator("#showing").inner_text()
        report.get_by_text("Print letter").first.click()
        assert "Download the report" in report.get_by_role("alert").inner_text()
