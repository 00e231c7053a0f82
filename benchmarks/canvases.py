"""Canvases through a real `troth serve`, each figure beside a peer's from the same run.

python benchmarks/canvases.py        TROTH_DATABASE_URL may name an empty PostgreSQL database
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import formualizer
import httpx2

from troth.base.settings import load_settings
from troth.canvases.canvas import USER
from troth.canvases.shelf import Shelf
from troth.store.database import Database

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from serving import OWNER, Server

CANVASES = FORMULAS = 10_000
TEXT = "A line of a short document.\n" * 40
# The least that a web service can do: FastAPI on SQLite, with no keys, versions or merging.
BARE_SERVER = """
import socket, sys, time, apsw, fastapi, uvicorn
app, db = fastapi.FastAPI(), apsw.Connection(sys.argv[1])
db.execute('''PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;
    CREATE TABLE docs (id INTEGER PRIMARY KEY, title, text, at);
    CREATE INDEX by_age ON docs (at)''').fetchall()
db.executemany("INSERT INTO docs VALUES (NULL, 'Doc', ?, ?)", [(sys.argv[2], at) for at in range(10_000)])
@app.post("/api/canvases")
def create(new: dict):
    db.execute("INSERT INTO docs VALUES (NULL, ?, ?, ?)", (new["title"], new["parts"]["text"], time.time()))
    return {"id": db.last_insert_rowid()}
@app.get("/api/canvases")
def page(cursor: float = 1e18):
    rows = db.execute("SELECT id, title, at FROM docs WHERE at < ? ORDER BY at DESC LIMIT 100", (cursor,))
    items = [{"id": id, "title": title, "at": at} for id, title, at in rows]
    return {"items": items, "next": str(items[-1]["at"])}
@app.get("/api/canvases/{id}")
def get(id: int):
    return db.execute("SELECT title, text FROM docs WHERE id = ?", (id,)).fetchone()
@app.patch("/api/canvases/{id}")
def edit(id: int, edit: dict):
    db.execute("UPDATE docs SET text = ?, at = ? WHERE id = ?", (edit["changes"]["text"], time.time(), id))
@app.delete("/api/canvases/{id}")
def delete(id: int):
    db.execute("DELETE FROM docs WHERE id = ?", (id,))
listener = socket.socket(proto=socket.IPPROTO_TCP)
listener.bind(("127.0.0.1", 0)), listener.listen()
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
"""

Work = Callable[[], object]


class Shape(NamedTuple):
    formula: str
    last: Callable[[int], int]  # the last formula's value, from A1's
    reads_column: bool = True


SHAPES = (
    Shape("=$A$1*{row}+B{above}", lambda first: first * FORMULAS * (FORMULAS + 1) // 2, reads_column=False),
    Shape("=SUM(B{above},A{row})", lambda first: first + FORMULAS - 1),
    Shape("=SUM($A$1:A{row})", lambda first: first + FORMULAS - 1),
    Shape("=SUM(A{above}:B{above})", lambda first: 2 * first + FORMULAS - 2),
    Shape("=MAX(B{above},A{row})+1", lambda first: first + FORMULAS - 1),
)


@contextmanager
def bare_server(folder: Path) -> Iterator[httpx2.Client]:
    words = [sys.executable, "-c", BARE_SERVER, str(folder / "bare.db"), TEXT]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield httpx2.Client(base_url=f"http://127.0.0.1:{int(process.stdout.readline())}", timeout=60)
        finally:
            process.kill()


def compare(what: str, target: int | None, ours: Work, peers: Work, rounds: int) -> None:
    """In turns, so that a busy moment costs both the same."""
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(rounds + 2):
        for work, taken in zip((ours, peers), times, strict=True):
            began = time.perf_counter()
            work()
            taken.append(1000 * (time.perf_counter() - began))
    own, peer = (statistics.median(taken[2:]) for taken in times)
    p95 = statistics.quantiles(times[0][2:], n=20, method="inclusive")[-1]
    verdict = f"{target} ms: {'met' if own < target else 'missed'}" if target else ""
    print(
        f"| {what} | {own:.1f} ms | {p95:.1f} ms | {peer:.1f} ms | {own / peer:.2f} | {verdict} |", flush=True
    )


def life_of_a_doc(api: httpx2.Client) -> Work:
    def live() -> None:
        made = api.post("/api/canvases", json={"kind": "doc", "title": "Doc", "parts": {"text": TEXT}})
        path = f"/api/canvases/{made.json()['id']}"
        api.get(path).raise_for_status()
        api.patch(path, json={"base": 1, "changes": {"text": TEXT + "More."}}).raise_for_status()
        api.delete(path).raise_for_status()

    return live


def paging(api: httpx2.Client) -> Work:
    query: dict[str, str] = {}

    def turn_page() -> None:
        page = api.get("/api/canvases", params=query).json()
        assert len(page["items"]) == 100
        query["cursor"] = page["next"]

    return turn_page


def sheets(api: httpx2.Client, shape: Shape) -> None:
    """Column A holds ones. The edit is to A1, on which every formula of column B depends."""
    rows = range(1, FORMULAS + 1)
    formulas = ["=$A$1", *(shape.formula.format(row=row, above=row - 1) for row in rows[1:])]
    ones = rows if shape.reads_column else rows[:1]
    parts = {f"A{row}": "1" for row in ones} | {f"B{row}": formulas[row - 1] for row in rows}
    versions, factors = count(1), count(2)

    def make() -> str:
        made = api.post("/api/canvases", json={"kind": "sheet", "title": "Sheet", "parts": parts}).json()
        assert made["derived"]["values"][f"B{FORMULAS}"] == str(shape.last(1))
        return str(made["id"])

    def load() -> formualizer.Workbook:
        book = formualizer.Workbook(mode=formualizer.WorkbookMode.Ephemeral)
        book.add_sheet("S")
        book.set_values_batch("S", 1, 1, [[1] for _ in ones])
        book.set_formulas_batch("S", 1, 2, [[formula] for formula in formulas])
        recalculate(book)
        return book

    def edit() -> None:
        base = next(versions)
        edited = api.patch(f"/api/canvases/{id}", json={"base": base, "changes": {"A1": base + 1}}).json()
        assert edited["derived"]["values"][f"B{FORMULAS}"] == str(shape.last(base + 1))

    def recalculate(book: formualizer.Workbook) -> None:
        book.set_value("S", 1, 1, factor := next(factors))
        book.evaluate_all()
        assert [book.get_value("S", row, 2) for row in rows][-1] == shape.last(factor)

    id, book = make(), load()
    what = f"An edit that 10,000 formulas depend on, such as `{formulas[8]}` in B9"
    compare(what, 200, edit, lambda: recalculate(book), 40 if shape is SHAPES[0] else 15)
    if shape is SHAPES[0]:
        compare("Making that sheet, with its first calculation", None, make, load, 5)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.update(TROTH_HOME=str(folder / "state"), TROTH_EMBEDDER="none", TROTH_SERVE_RATE="100000")
        with closing(Database(load_settings().database)) as database, database.transaction():
            for number in range(CANVASES):
                Shelf(database).create("doc", f"Doc {number}", {"text": TEXT}, USER, "default")
        server = Server(folder / "serve.log", "--api-key", OWNER, "--cwd", folder)
        with closing(server), bare_server(folder) as bare:
            print("| | Median | p95 | Peer | Ratio | Target |\n|---|---|---|---|---|---|")
            compare(
                "Create, read, update and delete", 50, life_of_a_doc(server.api), life_of_a_doc(bare), 200
            )
            compare("A page of 100, among 10,000 canvases", 20, paging(server.api), paging(bare), 95)
            for shape in SHAPES:
                sheets(server.api, shape)


if __name__ == "__main__":
    main()
