"""In a comparison, every generator gets the same model, terms and credit."""

import ast
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from support import QUICK, artifact, runs_in

import cfx
from cfx.cli.commands import jobs_of
from cfx.jobs.reads import files_read_by, is_installed, noting_reads
from cfx.jobs.scrubbing import source_without_secrets
from cfx.jobs.settings import Settings
from cfx.jobs.terms import terms_of
from cfx.secrets import scrub
from cfx.studies.compare import latex
from cfx.studies.compare.sections import Section

X = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (200, 2)), columns=["a", "b"])
HIGH = X.sum(axis=1) > 100


class Modest(cfx.generators.Generator):
    """Scores a good row, and then returns a worse one."""

    needs_rounding = False

    def search(self, problem):
        yield np.array([[99, problem.x[1]]]).repeat(500, axis=0)
        yield (worse := np.array([[98.0, 98.0]]))
        problem.answer(worse)


def test_a_users_generator_scores_on_the_form_and_is_credited_only_with_its_answers():
    model = RandomForestClassifier(5, random_state=0).fit(X, HIGH)
    explainer = cfx.Explainer(model, X, HIGH, Modest())
    result = explainer.explain(pd.DataFrame({"a": [10], "b": [50]}), True)
    assert result.trace["F"].tolist() == [0] and result.trace["model_rows"].item() > 501
    assert 0 < result.summary["seconds_to_first"].item() < result.summary["seconds_to_best"].item()
    asked, ask = [], explainer._setup.box._call_once
    explainer._setup.box._call_once = lambda method, rows: (
        asked.append(len(rows)),
        ask(method, rows),
    )[1]
    explainer.explain(pd.DataFrame({"a": [10], "b": [50]}), True)
    assert 0 < sum(asked) < 10


@pytest.mark.parametrize(
    ("more", "shared"),
    [
        ([], set()),
        (["constraints.sensible=true"], {"assumptions", "relations"}),
        (["round_values=true", "constraints.drop_relations=[age]"], {"rounding"}),
    ],
)
def test_the_jobs_of_a_sweep_have_the_same_terms(more, shared):
    for job in jobs_of(["generator=frontier,exact,moc,glt", *more]):
        assert {name for name, on in terms_of(Settings.of(job.config)).items() if on} == shared


def test_a_sweep_of_one_generator_keeps_its_defaults():
    job, _ = jobs_of(["seed=0,1"])
    assert terms_of(Settings.of(job.config)) == {
        "assumptions": True, "relations": True, "rounding": False, "ranges": True,
    }  # fmt: skip


def test_a_library_on_the_path_is_not_the_users_code(tmp_path, monkeypatch):
    (tmp_path / "lib-1.dist-info").mkdir()
    (tmp_path / "lib-1.dist-info/RECORD").write_text("lib/__init__.py,,\n")
    monkeypatch.syspath_prepend(tmp_path)
    with noting_reads("mine.Model", building=True):
        (tmp_path / "lib-1.dist-info/RECORD").read_text()
    assert not files_read_by("mine.Model")
    assert is_installed(tmp_path / "lib/part.py") and not is_installed(tmp_path / "mine.py")


NET = """import os
import numpy as np
import yaml
from sklearn.neural_network import MLPClassifier
API_KEY = os.environ.get("API_KEY", "s3cr3t-one")
LOGIN = dict(url="https://me:s3cr3t-two@example.org/a", password="s3cr3t-three", key="age")
class Net(MLPClassifier):
    def fit(self, X, y):
        self.random_state, self.max_iter = np.random.randint(10**6), 30
        return super().fit(X, y)
"""


@pytest.mark.parametrize(
    "line",
    [
        'API_KEY: str | None = "s3cr3t"',
        'TOKEN = os.getenv("MY_TOKEN", default="s3cr3t")',
        'é = 1; PASSWORD = os.environ["MY_TOKEN"] or "s3cr3t"',
        'AUTH = ("me", "s3cr3t")',
        'def log_in(user, password="s3cr3t"): pass',
        'x = {"hf_token": "s3cr3t-0123456789"}',
        "x = 1  # api_key: s3cr3t",
    ],
)
def test_stored_source_loses_its_secrets_and_nothing_else(line):
    harmless = 'group_key, pad_token = "age", "0"\nsort = {"key": "age"}\nrule = "n_token == 3"\n'
    stored = source_without_secrets([*harmless.splitlines(True), line], scrub)
    assert "s3cr3t" not in stored and stored.startswith(harmless) and ast.parse(stored)
    assert stored.count("MY_TOKEN") == line.count("MY_TOKEN")


@pytest.mark.slow
def test_a_run_can_be_repeated_from_its_own_files_with_a_model_that_draws_globally(cli):
    Path("net.py").write_text(NET)
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/net.yaml").write_text("_target_: net.Net\n")
    cli(*QUICK, "model=net")
    (first,) = runs_in()
    stored = artifact(first, "code/net.py").read_text()
    assert "s3cr3t" not in stored and 'key="age"' in stored and stored.endswith(NET[-150:])
    assert "PyYAML==" in artifact(first, "requirements.txt").read_text()
    shutil.copytree(artifact(first, "code").parent, "sent")
    for path in ("conf", "mlruns/cache"):
        shutil.rmtree(path)
    Path("net.py").unlink()
    del sys.modules["net"]
    cli("-cp", "sent", "-cn", "config")
    answers = {artifact(run, "counterfactuals.csv").read_text() for run in runs_in()}
    assert len(runs_in()) == 2 and len(answers) == 1


@pytest.mark.slow
def test_the_table_shows_settings_unequal_terms_and_new_names(cli):
    cli(*QUICK, "generator=frontier", "generator.robustness=0", "k=1")
    cli(*QUICK, "k=1")
    assert "too few queries" in cli(
        "compare", "cfx", "--out", "out", "--metrics", "F", "--rename", "glt=G_T (α=1)"
    )
    methods = pd.read_csv("out/table.csv")["method"].tolist()
    assert methods == ["frontier robustness=0 +relations +ranges", "G_T (α=1)"]
    page = Path("out/table.md").read_text()
    assert "not run on equal terms" in page and "k=1" in page and "**" in page
    assert all(its in Path("out/table.tex").read_text() for its in ("equal terms", r"$\alpha$"))
    assert "Unknown method" in cli("compare", "cfx", "--methods", "nice", code=1)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_a_large_table_of_awkward_text_fits_its_pages(tmp_path):
    names = [f"{its}{i}" for i in range(20) for its in ("[W&M_%#$~^\\{}]" * 3, "生é", "short")]
    table = pd.DataFrame(
        {"task": "a_b", "method": names} | {f"m_{j}": "10.123 ± 10.012" for j in range(9)}
    )
    section = Section("Caption " * 40, table, ["method"], frozenset({(0, "m_0")}))
    (tmp_path / "table.tex").write_text(latex.document([section] * 3, ["note " * 150]), "utf-8")
    (tmp_path / "preview.tex").write_text(latex.preview([]))
    command = ["pdflatex", "-halt-on-error", "preview.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert b"Overfull" not in log and b"too large" not in log
