"""The HTTP endpoints."""

import asyncio
import hmac
import logging
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path
from time import perf_counter

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from tabverdict.report.rendering import render
from tabverdict.server.answers import MAX_REASONS, Answer, Refusal, answer
from tabverdict.server.spec import openapi
from tabverdict.server.telemetry import Telemetry
from tabverdict.server.versions import Version, Versions
from tabverdict.server.workload import RETRY_AFTER_SECONDS, Workload

log = logging.getLogger("tabverdict")

POLL_SECONDS = 0.5
DOCS = Path(__file__).parent / "templates" / "docs.html"


def build_app(versions: Versions, token: str | None) -> FastAPI:
    telemetry, workload = Telemetry(versions), Workload()

    async def watch() -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await asyncio.to_thread(versions.refresh)
            except Exception:
                # Were this task to end, every later release and rollback would go unnoticed.
                log.exception("Could not look for new versions")

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        watcher = asyncio.create_task(watch())
        yield
        watcher.cancel()

    def authorise(request: Request) -> None:
        if token is None:
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(given.encode("latin-1"), token.encode())
        if scheme.lower() != "bearer" or not matches:
            raise Refusal(HTTPStatus.UNAUTHORIZED, "Send the header `Authorization: Bearer TOKEN`.")

    async def predict(request: Request) -> Response:
        started, name = perf_counter(), ""
        try:
            authorise(request)
            version = _choose(versions, request.query_params.get("version"))
            name = version.name
            result = await _answer(version, request, workload)
            response = _json(result.content)
            if result.bad_rows:
                telemetry.errors.labels("row").inc(result.bad_rows)
        except Refusal as refusal:
            response = _refuse(refusal, name)
            telemetry.errors.labels("request").inc()
        telemetry.requests.labels(name, response.status_code).inc()
        telemetry.latency.observe(perf_counter() - started)
        return response

    # The specification comes from the model's schema, and changes with the stable version.
    app = FastAPI(lifespan=lifespan, openapi_url=None)
    # A plain route: FastAPI's own parameter handling would take longer than the model does.
    app.add_route("/predict", predict, methods=["POST"])

    @app.exception_handler(Refusal)
    async def refused(_: Request, refusal: Refusal) -> Response:
        return _refuse(refusal)

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        content = to_json({"error": f"{error.detail}. /docs lists the endpoints."})
        return Response(content, error.status_code, error.headers, "application/json")

    @app.get("/health")
    async def health() -> Response:
        return _json({"status": "ok"})

    @app.get("/ready")
    async def ready() -> Response:
        deployment = versions.deployment
        names = {label: version.name for label, version in deployment.labelled.items()}
        state = names | {"share": deployment.share, "refused": len(versions.problems)}
        labelled = deployment.labelled.items()
        histories = {label: x.history.status() for label, x in labelled if x.history}
        return _json(state | ({"history": histories} if histories else {}))

    @app.get("/metrics")
    async def metrics(request: Request) -> Response:
        authorise(request)
        return Response(generate_latest(telemetry.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/openapi.json")
    async def specification(request: Request) -> Response:
        authorise(request)
        return _json(openapi(versions.deployment.stable, secured=token is not None))

    @app.get("/docs")
    async def docs() -> Response:
        return HTMLResponse(render(DOCS))

    return app


def _choose(versions: Versions, wanted: str | None) -> Version:
    deployment = versions.deployment
    if wanted is None:
        return deployment.draw()
    for label, version in deployment.labelled.items():
        if wanted in (label, version.name):
            return version
    raise Refusal(HTTPStatus.NOT_FOUND, "That version is not being served. /ready lists them.")


async def _answer(version: Version, request: Request, workload: Workload) -> Answer:
    reasons = request.query_params.get("explain", "0")
    if not (reasons.isdecimal() and len(reasons) < 10 and int(reasons) <= MAX_REASONS):
        raise Refusal(HTTPStatus.BAD_REQUEST, f"explain must be a count up to {MAX_REASONS:,}.")
    try:
        score = partial(answer, version, explain=int(reasons))
        return await workload.run(request, score, slow=int(reasons) > 0)
    except Refusal:
        raise
    except ModuleNotFoundError:
        message = "Explaining trees needs the extra tabverdict[explain] on the server."
        raise Refusal(HTTPStatus.NOT_IMPLEMENTED, message) from None
    except Exception as error:
        # An exception's message can quote a cell, so only its kind and place are logged.
        place = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s in version %s:\n%s", type(error).__name__, version.name, place)
        raise Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "The model failed on this input.") from None


def _json(content: object, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


def _refuse(refusal: Refusal, version: str = "") -> Response:
    named = {"version": version} if version else {}
    response = _json(named | {"error": str(refusal)}, refusal.status.value)
    if refusal.status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    if refusal.status == HTTPStatus.SERVICE_UNAVAILABLE:
        response.headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
    return response
