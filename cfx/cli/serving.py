"""`cfx serve`: the explainer that a job's config describes, behind HTTP."""

import math
import os
import socket
from contextlib import suppress
from pathlib import Path

from cfx.cli.commands import jobs_of
from cfx.cli.parsing import Parser
from cfx.errors import CfxError
from cfx.terminal import activity, say

LOOPBACK = ("127.0.0.1", "localhost", "::1")
SHORTEST_TOKEN = 16


def serve(arguments: list[str]) -> None:
    parser = Parser(
        prog="cfx serve",
        description="POST /explain, and a what-if page at /.",
        epilog="If CFX_TOKEN is set, requests must bear it. Any address but loopback needs one.",
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="as for a single run")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a further name that clients use",
    )
    parser.add_argument("--seconds", type=float, default=10.0, help="each request's deadline")
    parser.add_argument(
        "--explainer", type=Path, help="a saved explainer of model.path, in place of a dataset"
    )
    given, token = parser.parse_intermixed_args(arguments), os.environ.get("CFX_TOKEN")
    if given.host not in LOOPBACK and len(token or "") < SHORTEST_TOKEN:
        raise CfxError(
            f"To listen on {given.host}, set CFX_TOKEN to a secret of {SHORTEST_TOKEN} or more "
            "characters."
        )
    jobs = jobs_of(given.overrides)
    if len(jobs) > 1:
        raise CfxError("cfx serve takes one value for each option, not a sweep.")
    try:
        family = socket.AF_INET6 if ":" in given.host else socket.AF_INET
        listener = socket.create_server((given.host, given.port), family=family)
    except (OSError, OverflowError) as error:
        raise CfxError(f"Cannot listen on {given.host}, port {given.port}: {error}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms
    import uvicorn

    from cfx.jobs.serving import to_serve
    from cfx.service import create_app

    host = f"[{given.host}]" if ":" in given.host else given.host
    with listener:
        with activity("Setting up"):
            served = to_serve(jobs[0], given.explainer)
            app = create_app(
                **served, token=token, hosts=[host, *given.allow_host], seconds=given.seconds
            )
        say(f"Serving on http://{host}:{listener.getsockname()[1]} (Ctrl-C stops it)")
        desk = app.state.desk
        patience = math.ceil(desk.stuck_after)
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, timeout_graceful_shutdown=patience
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
        if desk.is_busy:  # Python would wait at exit for any threads of the model's own
            os._exit(0)
