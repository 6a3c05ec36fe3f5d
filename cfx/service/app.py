"""The endpoints."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import pandas as pd
from fastapi import APIRouter, FastAPI, HTTPException, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer

from cfx.call import Progress
from cfx.constraints.declared import Constraints
from cfx.errors import CfxError, ModelDown, check_number, without_quote
from cfx.explainer import Explainer
from cfx.report import render
from cfx.secrets import printable
from cfx.service.adviser import Adviser
from cfx.service.desk import STUCK, Desk
from cfx.service.guard import Guard, checked_token
from cfx.service.requests import Answer, Question, Rows, Trial, WhyQuestion
from cfx.service.what_if import WhatIf
from cfx.version import __version__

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
    """The FastAPI application of `cfx serve`, to run or to mount: endpoints and a what-if page.

    Parameters
    ----------
    target, constraints
        As in `Explainer.explain`. A request can only narrow them.
    examples
        Rows for the page to offer, in place of made-up ones.
    token
        If given, clients must send it as `Authorization: Bearer …`.
    hosts
        Further names that a request's Host header may have.
    seconds
        Of search for one request, shared among its rows.
    **options
        Passed to `explain`, such as `k`.
    """
    check_number("seconds", seconds, 0, above=True)
    adviser = Adviser(explainer, target, constraints or Constraints(), options, seconds)
    adviser.warm_up()
    what_if = WhatIf(adviser, examples)
    page, description = render("what_if.html"), what_if.description()
    # FastAPI's own documentation pages load scripts from elsewhere.
    app = FastAPI(title="cfx", version=__version__, docs_url=None, redoc_url=None)
    app.state.desk = desk = Desk(seconds)
    app.add_middleware(Guard, hosts=hosts, token=checked_token(token))
    app.add_exception_handler(RequestValidationError, _refuse)
    # The guard checks the token. This declares it in the OpenAPI description.
    private = APIRouter(dependencies=[Security(HTTPBearer(auto_error=False))] if token else [])

    @private.post("/explain", response_model=Answer)
    async def explain(question: Question, request: Request) -> Any:
        """Counterfactuals for each row, as the records of `Result.table()`."""
        return await desk.answer(partial(_replied, adviser.table, question), request)

    @private.post("/advice")
    async def advice(question: Question, request: Request) -> Any:
        """The same answers in words, as the what-if page shows them."""
        return await desk.answer(partial(_replied, adviser.advice, question), request)

    @private.post("/predict")
    async def predict(rows: Rows, request: Request) -> Any:
        """What the model says of each row."""
        return await desk.answer(partial(_replied, adviser.predict, rows), request)

    @private.post("/reasons")
    async def reasons(question: WhyQuestion, request: Request) -> Any:
        """Why each row is declined, as the records of `cfx.reasons`, each with its `text`."""
        return await desk.answer(partial(_replied, adviser.reasons, question), request)

    @private.post("/what_if")
    async def look(trial: Trial, request: Request) -> Any:
        """For the what-if page: one row's verdict, and where each number would turn it."""
        return await desk.answer(partial(_replied, what_if.look, trial), request)

    @private.get("/columns")
    async def columns() -> Any:
        """The model's columns and classes, and example rows."""
        return description

    app.include_router(private)

    @app.head("/health", include_in_schema=False)
    @app.get("/health", responses={503: {"description": STUCK}})
    async def health() -> JSONResponse:
        if desk.is_stuck:
            return JSONResponse({"status": "stuck", "detail": STUCK}, 503)
        return JSONResponse({"status": "ok"})

    @app.get("/", include_in_schema=False)
    async def what_if_page() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": PAGE_POLICY})

    return app


def _replied(work: Callable[[Any, Progress], Any], asked: Rows, progress: Progress) -> JSONResponse:
    """What the user's own code says in an exception may hold anything, so no client sees it."""
    try:
        return JSONResponse(work(asked, progress))
    except HTTPException:
        raise
    except CfxError as error:
        status = 503 if isinstance(error, ModelDown) else 422
        raise HTTPException(status, printable(without_quote(str(error)))) from None
    except (Exception, SystemExit) as error:  # its text may quote a row, and so must reach no log
        raise HTTPException(500, f"cfx failed with {type(error).__name__}.") from None


async def _refuse(request: Request, error: Any) -> JSONResponse:
    """Names the first bad field, and repeats none of the input."""
    first = error.errors()[0]
    place = first["loc"][1:]
    if place[:1] == ("rows",) and len(place) > 3:
        place, first = place[:3], {"msg": "must be a finite number, text, true, false or null"}
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    where = field[1:] if field.startswith(".") else "The body"
    return JSONResponse({"detail": printable(f"{where}: {first['msg']}.")}, 422)
