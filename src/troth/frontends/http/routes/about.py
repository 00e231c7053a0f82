"""The server itself: health, metrics, capabilities and settings."""

from typing import Any, Literal

import msgspec
from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field
from starlette.responses import PlainTextResponse

from troth.agent.readiness import problems
from troth.base import database_urls, limits
from troth.base.settings import Level
from troth.base.version import VERSION
from troth.frontends.http.service import Owner, Reader, Served
from troth.frontends.http.shapes import Given, Shown
from troth.store.keys import Role
from troth.tools.registry import Registry
from troth.trust.levels import Standing

router = APIRouter(tags=["Server"])

_NO_KEY: dict[str, Any] = {"security": []}


class Health(BaseModel):
    status: Literal["ok", "unready", "draining"]
    checks: dict[str, str] = Field({}, description="Each is ok or failed. An owner's key gets the cause.")


class Tool(Shown):
    name: str
    description: str
    parameters: dict[str, Any]


class Capabilities(BaseModel):
    version: str
    role: Role
    banks: list[str] | None = Field(description="This key's; null for all.")
    level: Level
    tools: list[Tool]
    limits: dict[str, int]


class Config(BaseModel):
    workspace: str
    level: Level
    settings: dict[str, Any] = Field(
        description="As the server read them at its start. A key shows only whether it is set."
    )


class ConfigChange(Given):
    level: Level


@router.get("/health/live", openapi_extra=_NO_KEY, response_model_exclude_defaults=True)
async def live() -> Health:
    """The process answers. Nothing else is checked."""
    return Health.model_validate({"status": "ok"})


@router.get("/health/ready", openapi_extra=_NO_KEY, responses={503: {"model": Health}})
async def ready(request: Request, response: Response, service: Served) -> Health:
    """The store takes a write, and the model's server answers."""
    found, key = await problems(service.settings), request.scope["key"]
    is_owner = key is not None and key.role == "owner"
    checks = {
        name: "ok" if not problem else problem if is_owner else "failed" for name, problem in found.items()
    }
    health = Health(
        status="draining" if service.engine.is_draining else "unready" if any(found.values()) else "ok",
        checks=checks,
    )
    response.status_code = 200 if health.status == "ok" else 503
    return health


@router.get("/metrics", response_class=PlainTextResponse, operation_id="metrics")
@router.get("/health/metrics", response_class=PlainTextResponse, operation_id="health_metrics")
def metrics(service: Served, _: Reader) -> Response:
    """For Prometheus."""
    return Response(service.metrics.render(), media_type=CONTENT_TYPE_LATEST)


@router.get("/api/capabilities", response_model=Capabilities)
def get_capabilities(service: Served, key: Reader) -> object:
    stated = {
        "body_bytes": limits.REQUEST_BYTES,
        "nesting": limits.REQUEST_NESTING,
        "requests_a_second": service.settings.serve_rate,
        "message_characters": limits.MESSAGE_CHARS,
        "turns_in_a_session": limits.TURNS_QUEUED,
        "turns": limits.TURNS_IN_ALL,
    }
    return {
        "version": VERSION,
        "role": key.role,
        "banks": key.banks,
        "level": service.level,
        "tools": Registry().callable,
        "limits": stated,
    }


@router.get("/api/config")
def get_config(service: Served, _: Owner) -> Config:
    values = msgspec.to_builtins(service.settings, enc_hook=str)
    shown = {
        name: bool(value) if name.endswith("api_key") else value
        for name, value in values.items()
        if name not in ("level", "names")
    }
    shown["database_url"] = database_urls.shown(service.settings.database_url or "") or None
    return Config(workspace=service.workspace, level=service.level, settings=shown)


@router.patch("/api/config")
def change_config(body: ConfigChange, service: Served, key: Owner) -> Config:
    """Saves the level. `serve --level` and TROTH_LEVEL still override it."""
    Standing(service.writer, service.settings).set(body.level)
    return get_config(service, key)
