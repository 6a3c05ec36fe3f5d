"""Seconds for each feature in Python and over HTTP, on a small and a large made-up task."""

import argparse
import socket
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import requests
import uvicorn
from made_up import made_up

import cfx
from cfx.service import create_app

# Training rows, features, queries.
SIZES = {"small": (1_000, 12, 100), "large": (50_000, 30, 5_000)}
SMOKE = (80, 5, 3)
REQUESTS = 50


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_python(size, folder):
    """Each feature's name and seconds. Later ones use what earlier ones made."""
    model, X, y, declined = made_up(*size)
    made = {}

    def keeping(name, work):
        return seconds(lambda: made.update({name: work()}))

    yield "Set-up", keeping("explainer", lambda: cfx.Explainer(model, X, y))
    explainer = made["explainer"]
    yield "explain, k=3", keeping("result", lambda: explainer.explain(declined, "yes", k=3))
    result = made["result"]
    yield "Reasons", seconds(lambda: result.reasons)
    yield "table()", seconds(result.table)
    for suffix in ("parquet", "csv", "xlsx"):
        yield f"to_file, .{suffix}", seconds(partial(result.to_file, folder / f"advice.{suffix}"))
    yield "Report", seconds(lambda: result.to_html(folder / "report.html"))
    yield "Letters", seconds(lambda: result.to_letters(folder / "letters"))
    yield "save", seconds(lambda: result.save(folder / "sent.cfx"))
    everyone = pd.concat([declined, X.head(len(declined))])
    yield (
        "Audit, with its memo",
        seconds(
            lambda: cfx.audit(explainer, everyone, "yes", by=["x4"]).to_html(folder / "audit.html")
        ),
    )
    refitted = cfx.Explainer(*made_up(*size, seed=1)[:3])
    yield "Recheck, with new advice", seconds(lambda: cfx.recheck(result, refitted).table())
    rows = [declined.iloc[[i]] for i in range(min(REQUESTS, len(declined)))]
    yield (
        "One query: explain",
        np.median([seconds(partial(explainer.explain, row, "yes", k=3)) for row in rows]),
    )
    yield from over_http(explainer, rows)


def over_http(explainer, rows):
    server = uvicorn.Server(uvicorn.Config(create_app(explainer, "yes", k=3), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listening, requests.Session() as client:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # as `cfx serve` does
        serving = threading.Thread(target=server.run, args=([listening],))
        serving.start()
        client.trust_env, port = False, listening.getsockname()[1]

        def post(path, row):
            body = {"rows": row.to_dict("records")}
            client.post(f"http://127.0.0.1:{port}/{path}", json=body).raise_for_status()

        try:
            for path in ("explain", "reasons", "what_if"):
                times = [seconds(partial(post, path, row)) for row in rows]
                yield f"One query: POST /{path}", np.median(times)
        finally:
            server.should_exit = True
            serving.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smoke", action="store_true", help="one tiny task, to try the script")
    sizes = {} if parser.parse_args().smoke else SIZES
    with tempfile.TemporaryDirectory() as folder:
        # The tiny task goes first, and loads the compiled code.
        times = {
            name: dict(in_python(size, Path(folder)))
            for name, size in {"tiny": SMOKE, **sizes}.items()
        }
    print(pd.DataFrame(times)[list(sizes or times)].to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
