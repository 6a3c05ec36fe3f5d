"""The endpoints. See docs/production.md."""

import asyncio
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pandas as pd
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse

from cfx.constraints.declared import Constraints
from cfx.errors import CfxError, check_number
from cfx.explainer import Explainer
from cfx.report import render
from cfx.service.adviser import Adviser
from cfx.service.guard import Guard
from cfx.service.requests import Answer, Question, Rows
from cfx.table.labels import printable
from cfx.version import __version__

MAX_WAITING = 64
PAGE_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; "
    "connect-src 'self'; frame-ancestors 'none'"
)


def create_app(
    explainer: Explainer,
    target: Any = None,
    *,
    constraints: Constraints | None = None,
    examples: pd.DataFrame | None = None,
    token: str | None = None,
    hosts: Collection[str] = (),
    seconds: float = 10.0,
    **options: Any,
) -> FastAPI:
    """`examples` are rows for the page to offer, and `options` go to `explain`."""
    check_number("seconds", seconds, 0, above=True)
    adviser, desk = (
        Adviser(explainer, target, constraints or Constraints(), examples, options),
        _Desk(seconds),
    )
    adviser.warm_up()
    page, description = render("what_if.html"), adviser.description()
    # FastAPI's own documentation pages load scripts from elsewhere.
    app = FastAPI(title="cfx", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, hosts=hosts, token=token)
    app.add_exception_handler(RequestValidationError, _refuse)

    @app.post("/explain", response_model=Answer)
    async def explain(question: Question) -> Any:
        """Counterfactuals for each row, as the records of `Result.table()`."""
        return await desk.answer(adviser.table, question)

    @app.post("/advice")
    async def advice(question: Question) -> Any:
        """The same answers in words, as the what-if page shows them."""
        return await desk.answer(adviser.advice, question)

    @app.post("/predict")
    async def predict(rows: Rows) -> Any:
        """What the model says of each row."""
        return await desk.answer(adviser.predict, rows)

    @app.get("/columns")
    async def columns() -> Any:
        """The model's columns and classes, and example rows."""
        return description

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def what_if() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": PAGE_POLICY})

    return app


class _Desk:
    """One request at a time, so that none eats into another's deadline and changes its answer."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._waiting = seconds, 0
        self._worker = ThreadPoolExecutor(1)

    async def answer(self, work: Callable[[Any, float], Any], asked: Rows) -> JSONResponse:
        arrived = time.monotonic()

        def in_turn() -> JSONResponse:
            if time.monotonic() - arrived > self._seconds:
                raise _busy()
            try:
                return JSONResponse(
                    work(
                        asked, min(self._seconds, getattr(asked, "seconds", None) or self._seconds)
                    )
                )
            except CfxError as error:
                raise HTTPException(422, printable(str(error))) from None
            except Exception as error:  # its text may quote a row, and so must reach no log
                raise HTTPException(500, f"cfx failed with {type(error).__name__}.") from None

        if self._waiting >= MAX_WAITING:
            raise _busy()
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._worker.submit(in_turn))
        finally:
            self._waiting -= 1


def _busy() -> HTTPException:
    return HTTPException(503, "Too many requests are waiting.", {"Retry-After": "1"})


async def _refuse(request: Request, error: Any) -> JSONResponse:
    """Names the first bad field, and repeats none of the input."""
    first = error.errors()[0]
    place = first["loc"][1:]
    if place[:1] == ("rows",) and len(place) > 3:
        place, first = place[:3], {"msg": "must be a finite number, text, true, false or null"}
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    where = field[1:] if field.startswith(".") else "The body"
    return JSONResponse({"detail": printable(f"{where}: {first['msg']}.")}, 422)
