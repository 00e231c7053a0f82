"""/api/schedule: when a task would run, before it is added."""

import time
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from troth.agenda.book import schedule_from
from troth.base.times import moment
from troth.frontends.http.service import Filter, Reader
from troth.frontends.http.shapes import Time

router = APIRouter(tags=["Tasks"])


class Timetable(BaseModel):
    schedule: str
    tz: str
    next_times: list[Time]


@router.get("/api/schedule")
def read_schedule(
    _: Reader,
    cron: Annotated[str | None, Query(max_length=500)] = None,
    every: Filter = None,
    at: Filter = None,
    tz: Filter = None,
) -> Timetable:
    """With exactly one of cron, every and at."""
    now = time.time()
    schedule = schedule_from(cron, every, at, None, tz)
    times = [schedule.start] if schedule.kind == "at" else list(islice(schedule.times_after(now), 3))
    return Timetable(schedule=str(schedule), tz=schedule.zone, next_times=list(map(moment, times)))
