"""troth rewords SUM and its like for speed, which must change no value."""

import pytest
from canvas_fixtures import canvases, open_canvases  # noqa: F401
from hypothesis import given, settings
from hypothesis import strategies as st

from troth.canvases.sheets import engine

CONTENTS = (
    *("2.5", "-3", "0.1", "1e+16", "-1e+16", "50%", "=2*3", "", "=Z9"),
    *("text", "'5", '=""', '="7"', "TRUE", "=1=1", "=1/0", "=NA()"),
    *("2020-01-02", "10:30", "2020-01-02 10:30", "=DATE(2021,1,2)"),
)
FUNCTIONS = ("SUM", "average", "MIN", "MAX", "COUNT")
CELLS = [f"{column}{row}" for column in "ABC" for row in (1, 2, 3)]
ARGUMENTS = (
    *("A1", " $B$2 ", "c3", "D4", "-A2", "1"),
    *("A1:B1", "$A2:C$2", "B1:B3", "A1:C3", "C3:A1", "A1:A1", "C3:D4", "F8:G9", "A1:A99"),
)

BALANCE = {"B1": "=A1"} | {f"B{row}": f"=SUM(B{row - 1},A{row})" for row in range(2, 201)}


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(CONTENTS), min_size=len(CELLS), max_size=len(CELLS)),
    st.lists(st.lists(st.sampled_from(ARGUMENTS), min_size=1, max_size=3), min_size=4, max_size=4),
)
def test_totals_have_the_values_of_the_formulas_as_typed(monkeypatch, contents, arguments):
    cells = {name: typed for name, typed in zip(CELLS, contents, strict=True) if typed}
    for row, listed in enumerate(map(",".join, arguments), 200):
        cells |= {
            f"{column}{row}": f"={name}({listed})" for column, name in zip("ABCDE", FUNCTIONS, strict=True)
        }
        cells[f"F{row}"] = f"=MAX(C{row},ROUND(SUM(A{row}:B{row}),0))"
    as_typed = engine._Sheet(cells).values()  # in this process, where the rewording can be forced
    with monkeypatch.context() as patch:
        patch.setattr(engine, "chained_columns", set)
        assert engine._Sheet(cells).values() == as_typed


@pytest.mark.parametrize(
    ("filled", "chained"),
    [
        ({"B": "=SUM(A{above}:C{above})"}, {2}),
        ({"B": "=C{above}", "C": "=SUM(A{row}:B{row})", "D": "=MAX(C{row},0)", "E": "=A{row}"}, {2, 3, 4}),
        ({"B": "=A{row}*2", "C": "=SUM(A{row}:B{row})"}, set()),
    ],
)
def test_only_long_chains_are_reworded(filled, chained):
    cells = {"A1": "1", "B300": "=SUM(B2:B299)"} | {
        f"{column}{row}": formula.format(row=row, above=row - 1)
        for column, formula in filled.items()
        for row in range(2, 200)
    }
    assert engine._Sheet(cells)._chained == chained


@pytest.mark.parametrize(
    ("formula", "value"),
    [(f"=SUM({','.join(['A1'] * 2000)})", "4000"), (f"={'MAX(' * 71}A1{')' * 71}", "2")],
    ids=["long", "deep"],
)
def test_a_formula_near_the_engines_limits_is_calculated(canvases, formula, value):
    id = canvases.make("sheet", A1="2", **BALANCE, B201=formula)
    assert canvases.get(id)["derived"]["values"]["B201"] == value


def test_a_running_balance_follows_edits_and_text_in_a_formula_stays_as_typed(canvases):
    id = canvases.make("sheet", A1="100", A2="20", **BALANCE, B201='=SUM(A1,A2)&" SUM(A1,A2)"')
    assert canvases.get(id)["derived"]["values"]["B200"] == "120"
    values = canvases.edit(id, A2="unpaid", B202="=SUM(B199:B201)").json()["derived"]["values"]
    assert [values[name] for name in ("B200", "B201", "B202")] == ["100", "100 SUM(A1,A2)", "200"]
    assert canvases.get(id)["parts"]["B2"] == "=SUM(B1,A2)"


def test_the_latest_of_a_chain_of_dates_is_a_date(canvases):
    latest = {name: typed.replace("SUM", "MAX") for name, typed in BALANCE.items()}
    id = canvases.make("sheet", A1="2020-01-02", A2="2021-03-04", **latest)
    assert canvases.get(id)["derived"]["values"]["B200"] == "2021-03-04"
