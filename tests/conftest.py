import gc
import logging
import os
import shutil
import signal
import sys

import pytest

gc.set_threshold(100_000)  # as the command line does
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts deaf to Ctrl-C
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")  # the tests already run side by side
for name in ("MLFLOW_TRACKING_URI", "CFX_DATA_DIR", "CFX_TRACEBACK"):
    os.environ.pop(name, None)


@pytest.fixture(scope="session")
def template_store(tmp_path_factory):
    from cfx.tracking.store import open_store

    folder = tmp_path_factory.mktemp("template") / "mlruns"
    open_store(folder)
    return folder


@pytest.fixture
def workdir(tmp_path, monkeypatch, template_store):
    """An empty working folder with a ready store."""
    shutil.copytree(template_store, tmp_path / "mlruns")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


@pytest.fixture
def cli(workdir, capsys):
    """Runs the command line in this process, and returns what it printed."""
    from cfx.cli.main import main

    def run(*arguments, code=0):
        ended = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            ended = stop.code
        printed = "".join(capsys.readouterr())
        assert ended == code, printed
        return printed

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    # --info leaves Hydra's own logging on.
    logging.root.setLevel(logging.WARNING)
    logging.getLogger("hydra._internal.hydra").handlers.clear()
    logging.root.handlers[:] = [
        its for its in logging.root.handlers if type(its) is not logging.StreamHandler
    ]
    for name in set(sys.modules) & {file.stem for file in workdir.glob("*.py")}:
        del sys.modules[name]
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def page():
    """A page in headless Chromium that can reach this machine only."""
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    browser_path = os.environ.get("CFX_CHROMIUM") or next(
        filter(None, map(shutil.which, names)), None
    )
    if not browser_path:
        assert not os.environ.get("CI"), "CI must have a browser"
        pytest.skip("needs Chromium on PATH, or in CFX_CHROMIUM")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=browser_path, args=[offline])
        yield browser.new_page(viewport={"width": 1400, "height": 1000})
        browser.close()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The second worker starts halfway. While the first compiles Frontier, it gets tests that
    need no compiled search, and then compiles the exact one."""
    plain = [its for its in items if its.path.parent.name in ("files", "datasets")]
    plain = [its for its in plain if its.path.stem != "test_column_types"]
    plain += [its for its in items if its.path.stem == "test_exact"]
    others = [its for its in items if its not in plain]
    half = len(items) // 2
    items[:] = [*others[:half], *plain, *others[half:]]
