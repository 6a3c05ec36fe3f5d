"""Runs every sample in the README and the manual, in order, in an empty folder."""

import inspect
import re
import shlex
from abc import ABCMeta
from pathlib import Path
from unittest.mock import Mock

import pytest
from support import ROOT

import cfx
from cfx.cli.commands import jobs_of

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLE = re.compile(r"(?:Save as `(\S+)`:\n\n|(<!-- output -->\n))?```(\w+)\n(.*?)```", re.DOTALL)
FOLLOWS_ON = {"tutorial.md": "own-data.md"}  # pages whose samples use the files of another
SMALL = "seed=0 model=linear queries.n=1 metrics=basic budget.rows=300"
# What shrinks a study to a job or two that need no download. Other studies are only planned.
SHRUNK = {
    "granularity": "generator.l=3",
    "paper": "dataset=wine,german generator=steepest,wachter,frontier metrics=paper",
    "advice": "dataset=wine generator.robustness=0.5",
    "augmentation": "dataset=german generator=glt training.target_share=0.1",
}


def run_command(cli, words, monkeypatch):
    if (
        words[0] == "python3"
    ):  # the README's two: .ci/run runs one, and .ci/installed the other's job
        assert words[1:4] == ["-m", "venv", ".venv"]
        return
    if words[1] == "benchmarks/scale.py":
        import runpy

        monkeypatch.syspath_prepend(ROOT / "benchmarks")
        monkeypatch.setattr("sys.argv", ["scale.py", "--smoke"])
        runpy.run_path(str(ROOT / words[1]), run_name="__main__")
        return
    if words[1].startswith("benchmarks/"):  # these need other tools, and minutes
        assert (ROOT / words[1]).is_file()
        return
    assert words[:3] == ["python", "-m", "cfx"]
    arguments = words[3:]
    study = next((a.partition("=")[2] for a in arguments if a.startswith("experiment=")), None)
    if any(its.startswith(("hydra/launcher=", "hydra/sweeper=")) for its in arguments):
        # test_launchers.py and test_hydra.py run each of them.
        arguments = [its for its in arguments if its != "-m" and not re.search(r"=.*[,(]", its)]
        arguments += ["seed=0", "--cfg", "job"]
    elif study in SHRUNK:
        arguments += f"{SMALL} {SHRUNK[study]}".split()
    elif (ROOT / f"experiments/{study}.yaml").exists():
        # Without further arguments, test_sweeps.py plans it.
        assert len(arguments) == 1 or jobs_of([*arguments, "seed=0", "dataset=german"])
        return
    elif arguments[:1] == ["-m"] and "queries.n" not in " ".join(arguments):
        arguments += ["model=linear", "queries.n=2"]
    elif arguments[:1] == ["benchmark"]:
        assert jobs_of([word for word in arguments if "=" in word])  # test_benchmark.py runs it
        return
    elif arguments[:1] == ["serve"]:  # test_service.py starts the real server
        monkeypatch.setattr("uvicorn.Server.run", lambda *sockets: None)
        arguments += ["--port", "0"]
    elif arguments == ["ui"]:  # test_ui.py starts the real server
        monkeypatch.setattr("os.execve", lambda *command: None)
        monkeypatch.setattr("cfx.tracking.ui.subprocess", Mock())
        arguments += ["--port", "0"]
    assert cli(*arguments)


def read(page_file):
    return page_file.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page_file", [its for its in PAGES if its.name not in FOLLOWS_ON.values()], ids=lambda p: p.name
)
def test_samples_run_and_print_what_is_shown(page_file, cli, monkeypatch, capsys):
    text, namespace, printed = read(page_file), {}, ""
    if page_file.name in FOLLOWS_ON:
        text += read(page_file.with_name(FOLLOWS_ON[page_file.name]))
    monkeypatch.syspath_prepend(Path.cwd())
    for file, is_output, language, code in SAMPLE.findall(text):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(code, encoding="utf-8")
        elif is_output:
            assert printed.split() == code.split()
        elif language == "python":
            exec(code, namespace)
            printed = capsys.readouterr().out
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                run_command(cli, shlex.split(line, comments=True), monkeypatch)
        else:
            assert language == "text"
    if page_file.name == "tutorial.md":
        letters = {its.stem for its in Path("letters").iterdir()}
        assert letters == set(map(str, namespace["applicants"].index))


@pytest.mark.parametrize("page_file", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page_file):
    for link, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", read(page_file)):
        linked = page_file.parent / link if link else page_file
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", read(linked), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("module", [cfx, cfx.generators, cfx.metrics], ids=lambda its: its.__name__)
def test_help_stands_alone(module):
    public = (getattr(module, name) for name in module.__all__)
    for its in filter(lambda its: inspect.isfunction(its) or type(its) in (type, ABCMeta), public):
        made_by_dataclass = f"{its.__name__}("
        assert its.__doc__ and not its.__doc__.startswith(made_by_dataclass), its
        assert ".md" not in its.__doc__, its


@pytest.mark.parametrize(
    "public", [cfx.Explainer, cfx.Explainer.explain, cfx.Constraints, cfx.Target, cfx.audit]
)
def test_help_names_every_argument(public):
    assert set(inspect.signature(public).parameters) - {"self"} <= set(
        re.findall(r"\w+", public.__doc__)
    )
