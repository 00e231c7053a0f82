"""The days, months and years that a query names, in local time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

_MONTHS = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?", "aug(?:ust)?"),
    *("sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBERS = {
    "a": 1,
    "one": 1,
    "two": 2,
    "three": 3,
    "four": 4,
    "five": 5,
    "six": 6,
    "a few": 3,
    "a couple of": 2,
}
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_YEAR = r"(?:19|20)\d\d"
_DATE = re.compile(
    rf"(?<![a-z\d/.-])(?P<iso>{_YEAR})[-/.年](?P<iso_month>1[0-2]|0?[1-9])(?:[-/.月](?P<iso_day>{_DAY})日?|月)?(?![\d-])"
    rf"|\b(?P<dotted_day>{_DAY})\.(?P<dotted_month>1[0-2]|0?[1-9])\.(?P<dotted>{_YEAR})\b"
    rf"|\b(?:(?P<lead>in|during|of|since|early|late|mid|last|this|around)[ -])?(?:(?P<day>{_DAY})(?:st"
    r"|nd|rd|th)? (?:of )?)?"
    rf"(?P<month>{'|'.join(_MONTHS)})\b\.?(?:,? (?P<day_after>{_DAY})(?:st|nd|rd|th)?\b)?(?:(?:,? ?"
    rf"| of )(?P<year>{_YEAR})\b)?"
    rf"|\b(?P<season>{'|'.join(_SEASONS)})(?: of)? (?P<season_year>{_YEAR})\b"
    rf"|\b(?:in|during|of|since|around|year) (?P<whole_year>{_YEAR})\b(?![-/.]\d)"
    rf"|\b(?P<count>\d{{1,3}}|{'|'.join(_NUMBERS)}) (?P<ago>day|week|month|year)s? ago\b"
    rf"|\b(?P<which>last|this|on) (?P<unit>week(?:end)?|month|year|{'|'.join(_WEEKDAYS)})\b(?! (?:of"
    r"|before|after)\b)"
    r"|\b(?P<near>today|yesterday|last night|this morning)\b"
)


class Period(NamedTuple):
    start: datetime
    end: datetime


def periods_in(query: str, now: datetime, years: range) -> tuple[list[Period], str]:
    """The periods, and the query without their words. A date with no year stands for each of `years`."""
    periods: list[Period] = []

    def take(found: re.Match[str]) -> str:
        with suppress(ValueError, OverflowError):  # such as the 31st of February
            if named := list(_periods(found, now, years)):
                periods.extend(named)
                return " "
        return found[0]

    rest = _DATE.sub(take, query.lower())
    return periods[:64], rest


def _periods(found: re.Match[str], now: datetime, years: range) -> Iterator[Period]:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if found["iso"]:
        yield _calendar(int(found["iso"]), int(found["iso_month"]), found["iso_day"])
    elif found["dotted"]:
        yield _calendar(int(found["dotted"]), int(found["dotted_month"]), found["dotted_day"])
    elif found["month"]:
        month = next(number for number, name in enumerate(_MONTHS, 1) if re.fullmatch(name, found["month"]))
        day = found["day"] or found["day_after"]
        if day or found["year"] or found["lead"]:  # alone, "may" and "march" are verbs, and "June" a name
            for year in [int(found["year"])] if found["year"] else years:
                with suppress(ValueError):
                    yield _calendar(year, month, day)
    elif found["season"]:
        yield _months(int(found["season_year"]), _SEASONS[found["season"]], 3)
    elif found["whole_year"]:
        yield _months(int(found["whole_year"]), 1, 12)
    elif found["near"]:
        yield _back(today, "day", found["near"] in ("yesterday", "last night"))
    elif found["ago"]:
        yield _back(today, found["ago"], _NUMBERS.get(found["count"]) or int(found["count"]))
    elif found["unit"] in _WEEKDAYS:
        yield _back(today, "day", (today.weekday() - _WEEKDAYS.index(found["unit"])) % 7 or 7)
    elif found["which"] != "on":
        yield _back(today, found["unit"], found["which"] == "last")


def _calendar(year: int, month: int, day: str | None) -> Period:
    return _back(datetime(year, month, int(day)), "day", 0) if day else _months(year, month, 1)


def _months(year: int, month: int, count: int) -> Period:
    first = year * 12 + month - 1
    return Period(*(datetime(index // 12, index % 12 + 1, 1) for index in (first, first + count)))


def _back(today: datetime, unit: str, count: int) -> Period:
    if unit == "year":
        return _months(today.year - count, 1, 12)
    if unit == "month":
        return _months(today.year, today.month - count, 1)
    if unit == "day":
        return Period(today - timedelta(count), today - timedelta(count - 1))
    monday = today - timedelta(today.weekday() + 7 * count)
    return Period(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(7))
