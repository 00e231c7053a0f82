"""/api/runs and /api/trust: what runs in any troth process, and the level."""

from datetime import date

from fastapi import APIRouter
from pydantic import BaseModel, Field

from troth.agent.steering import send_correction
from troth.base.settings import Level
from troth.frontends.http.routes.accounts import Days
from troth.frontends.http.service import Name, Owner, Reader, Served, Service
from troth.frontends.http.shapes import Cursor, Given, Limit, Page, Shown, Text, Time, slice_of
from troth.store.runs import RunRow, RunState
from troth.trust.levels import Standing
from troth.trust.supervision import Supervisor

router = APIRouter(tags=["Supervision"])


class Run(Shown):
    session: str
    trace: str = Field(validation_alias="turn")
    kind: str
    status: RunState = Field(validation_alias="state")
    started_at: Time


class Correction(Given):
    text: Text


class Intervention(BaseModel):
    runs: int
    notice: str | None = Field(description="Of a demotion.")


class Record(Shown):
    level: Level = Field(description="In force on this server: --level and TROTH_LEVEL come first.")
    saved_level: Level
    verified: int
    failed_verifications: int
    interventions: int
    streak: int
    strikes: int
    next_level: Level | None
    needed: int | None
    proposed: bool


class RecordOfDay(Shown):
    day: date
    verified: int
    failed_verifications: int
    interventions: int


@router.get("/api/runs", response_model=Page[Run])
def list_runs(service: Served, key: Reader, cursor: Cursor = None, limit: Limit = 50) -> object:
    return slice_of(
        [run for run in Supervisor(service.writer).live() if service.may_see(key, run.session)], cursor, limit
    )


@router.post("/api/runs/{session}/pause", status_code=204)
def pause_run(session: Name, service: Served, _: Owner) -> None:
    """Holds the turn before its next step or call."""
    Supervisor(service.writer).set_state(session, "paused")


@router.post("/api/runs/{session}/resume", status_code=204)
def resume_run(session: Name, service: Served, _: Owner) -> None:
    Supervisor(service.writer).set_state(session, "running")


@router.post("/api/runs/{session}/correct")
def correct_run(session: Name, body: Correction, service: Served, _: Owner) -> Intervention:
    """Gives the turn a message, in place of the calls that it has not begun."""
    turn = send_correction(session, body.text, service.writer, service.settings)
    return Intervention(
        runs=1, notice=Standing(service.writer, service.settings).intervene("correction", turn.turn)
    )


@router.post("/api/runs/{session}/kill")
def kill_run(session: Name, service: Served, _: Owner) -> Intervention:
    """Ends the session's turn and commands."""
    return _end(service, Supervisor(service.writer).find(session, ("turn", "command")))


@router.post("/api/runs/stop")
def stop_runs(service: Served, _: Owner) -> Intervention:
    """Ends all runs."""
    return _end(service, Supervisor(service.writer).live())


@router.get("/api/trust", response_model=Record)
def get_record(service: Served, _: Reader) -> object:
    """The level, and the verified record."""
    record = Standing(service.reader, service.settings).record()
    return record._asdict() | {"level": service.level, "saved_level": record.level}


@router.get("/api/trust/days", response_model=Page[RecordOfDay])
def get_record_by_day(
    service: Served, _: Reader, days: Days = 30, cursor: Cursor = None, limit: Limit = 50
) -> object:
    """Oldest first, by the server's calendar."""
    return slice_of(Standing(service.reader, service.settings).by_day(days), cursor, limit)


def _end(service: Service, runs: list[RunRow]) -> Intervention:
    return Intervention(runs=len(runs), notice=Supervisor(service.writer).stop(runs, service.settings))
