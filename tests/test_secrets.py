"""Credentials stay out of whatever is logged."""

from pathlib import Path

import pytest
from support import QUICK, artifact, runs_in

import cfx
from cfx.secrets import public, scrub


def test_an_error_does_not_quote_the_environment(cli, monkeypatch):
    monkeypatch.setenv("WANTED", "hunter2")
    assert "hunter2" not in cli(*QUICK, "target=${oc.env:WANTED}", code=1)
    assert "oc.env:WANTED" in runs_in()[0].data.tags["cfx.error"]


def test_secrets_are_hidden():
    assert scrub("at https://ann:p@ss@host/a?token=abc now") == "at https://***@host/a?*** now"
    config = {"a": "hunter2", "b": {"api_key": "hunter2"}, "c": ["x"]}
    assert public(config, {"a": "${oc.env:PW}"}) == {
        "a": "${oc.env:PW}",
        "b": {"api_key": "***"},
        "c": ["x"],
    }


@pytest.mark.parametrize(
    "options",
    [
        {"pwd": "hunter22"}, {"apiKey": "hunter22"}, {"auth": ["ann", "hunter22"]},
        {"dsn": "host=db user=ann password=hunter22"}, {"dsn": "UID=ann;PWD={hunter22}"},
        {"dsn": "ann:hunter22@tcp(db:3306)/loans"},
        {"headers": {"Authorization": "Basic hunter22"}},
        {"headers": [["Authorization", "hunter22"]]}, {"extra": "Bearer hunter22"},
        {"token": "hunter22", "url": "https://host/hunter22/predict"},
    ],
)  # fmt: skip
def test_a_secret_is_hidden_whatever_its_form(options):
    assert "hunter22" not in str(public(options))


def test_harmless_settings_stay():
    config = {"max_tokens": 50, "tokenizer": "bert", "last_pass": True, "seed": 3}
    assert public(config, {"seed": "${oc.decode:${oc.env:SEED}}"}) == config


def test_a_generators_key_reaches_no_file(cli):
    Path("keyed.py").write_text(
        "import dataclasses\nfrom cfx.generators import GLT\n"
        "@dataclasses.dataclass(frozen=True, kw_only=True)\nclass Keyed(GLT):\n    api_key: str\n"
    )
    printed = cli("-m", *QUICK, "generator._target_=keyed.Keyed", "+generator.api_key=hunter22")
    assert not [f for f in Path().rglob("*") if f.is_file() and b"hunter22" in f.read_bytes()]
    saved = cfx.Result.load(artifact(runs_in()[0], "result.cfx"))
    assert "api_key='***'" in saved.about["generator"] and "hunter22" not in printed
