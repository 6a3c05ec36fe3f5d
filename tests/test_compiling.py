"""Machine code is never stale, and an install can hold all of it."""

import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from support import ROOT

pytestmark = pytest.mark.slow

TERM = """
import numpy as np
from cfx.constraints.allowed import DOMAIN, Allowed, within
domains = np.zeros(1, DOMAIN)
print(within(Allowed(domains, np.empty((0, 2))), np.ones((1, 1)), 1))
"""


def run(folder, code, **variables):
    environment = (
        os.environ | {"PYTHONPATH": str(folder), "XDG_CACHE_HOME": str(folder)} | variables
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), "compiling" in done.stderr


@pytest.fixture
def install(tmp_path):
    shutil.copytree(ROOT / "cfx", tmp_path / "cfx", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_an_edit_to_an_imported_helper_is_noticed(install):
    assert run(install, TERM) == ("[False]", True)
    assert run(install, TERM) == ("[False]", False)
    helper = install / "cfx/table/distance.py"
    helper.write_text(helper.read_text().replace("(values != others) &", "(values == others) &"))
    assert run(install, TERM) == ("[ True]", True)


def test_a_cache_that_cannot_be_written_is_still_read(install):
    run(install, TERM)
    refusing = "import pathlib, tempfile; pathlib.Path.mkdir = tempfile.TemporaryFile = None\n"
    assert run(install, "import numba, pandas, cfx\n" + refusing + TERM) == ("[False]", False)


def test_compile_reaches_every_kernel():
    with_kernels = (its for its in ROOT.glob("cfx/**/*.py") if b"@compiled" in its.read_bytes())
    modules = (".".join(its.relative_to(ROOT).with_suffix("").parts) for its in with_kernels)
    code = (
        f"import cfx.compiling as c, cfx.cli.main as m, {', '.join(modules)}; m.main(['compile']);"
        "print([k.__name__ for k in c.ENTRY_POINTS if not k.machine_code.signatures])"
    )
    assert run(ROOT, code)[0].endswith("[]")


def test_the_kernels_run_as_plain_python():
    code = "import cfx.cli.warming as w, sys; w.ROWS, w.QUERIES = 80, 1; w.run_every_kernel();"
    code += "print('numba' in sys.modules)"
    assert run(ROOT, code, NUMBA_DISABLE_JIT="1") == ("False", False)


def test_a_small_run_compiles_nothing_and_gives_the_same_answers(cli, workdir):
    job = ["generator=glt", "generator.l=5", "metrics=basic"]
    code = f"import cfx.cli.main as m, sys; m.main({[*job, 'out=small.csv']});"
    printed, _ = run(workdir, code + "print('numba' in sys.modules)")
    assert printed.endswith("False")
    assert "not compiled" not in cli(*job, "out=compiled.csv", "report=report.html")
    tables = (pd.read_csv(f"{name}.csv") for name in ("small", "compiled"))
    pd.testing.assert_frame_equal(*tables)
