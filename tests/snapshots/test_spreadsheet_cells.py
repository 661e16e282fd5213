"""Cells as spreadsheets export them are read where they settle their own meaning."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from unitdelta import UnitdeltaError, attribute


def run(bg, fg, sep=",", **options):
    for name, cells in (("bg", bg), ("fg", fg)):
        frame = pd.DataFrame({"id": range(len(cells)), "x": cells})
        frame.to_csv(f"{name}.csv", sep=sep, index=False)
    return attribute("bg.csv", "fg.csv", **{"model": "expr:x"} | options)


def choices(result):
    return [default["choice"] for default in result.run["defaults"]]


def days(frame):
    return (frame["x"] - pd.Timestamp("2024-01-01")) / pd.Timedelta(days=1)


@pytest.mark.parametrize(
    ("cells", "sep", "expected", "choice"),
    [
        (["$1,200.50", "-$3.00", "($4.25)"], ",", [1200.5, -3, -4.25], "amounts in $"),
        (["$1,200", "$950", "12"], ",", [1200, 950, 12], "amounts in $"),
        ([" $ 1,200.50 ", " $ -   ", " $ (3.00)"], ",", [1200.5, 0, -3], "amounts in $"),
        (["1.200,50 €", "-3,00\u00a0€", "1.000 €"], ";", [1200.5, -3, 1000], "amounts in €"),
        (["1.200,50 €", "EUR 7"], ",", [1200.5, 7], "amounts in €"),
        (["(300)", "20", "5-"], ",", [-300, 20, -5], "(300) or 300- as negative"),
        (["12%", "-0.5%", "(3%)"], ",", [0.12, -0.005, -0.03], "percentages as fractions"),
        (["12,5 %", "100 %"], ";", [0.125, 1], "percentages as fractions"),
        (["1 200", "3\u202f000\u202f000"], ",", [1200, 3e6], "spaces as thousands separators"),
    ],
)
def test_numbers(cells, sep, expected, choice):
    result = run(cells, cells[::-1], sep)
    np.testing.assert_allclose(result.units["prediction_bg"], expected)
    np.testing.assert_allclose(result.units["prediction_fg"], expected[::-1])
    assert f"x: {choice}" in choices(result)


@pytest.mark.parametrize(
    ("bg", "fg", "form"),
    [
        (["31/12/2024", "01/02/2024"], ["03/04/2024", "5/6/2024"], "%d/%m/%Y"),
        (["01/02/2024", "03/04/2024"], ["12/31/2024", "05/06/2024"], "%m/%d/%Y"),
        (["31-Dec-2024", "01-May-2024"], ["2-JAN-2024", "15-Feb-2024"], "%d-%b-%Y"),
        (["14JAN2024", "3MAR2024"], ["15JAN2024", "4MAR2024"], "%d%b%Y"),
        (["31.12.2024 18:00"] * 2, ["01.02.2024 06:00"] * 2, "%d.%m.%Y %H:%M"),
    ],
)
def test_dates(bg, fg, form):
    result = run(bg, fg, model=days, input="x")
    for side, cells in (("bg", bg), ("fg", fg)):
        expected = days(pd.DataFrame({"x": pd.to_datetime(cells, format=form)}))
        np.testing.assert_allclose(result.units[f"prediction_{side}"], expected)
    assert f"x: dates as {form}" in choices(result)


def test_dates_with_two_readings_need_the_option():
    cells = ["01/02/2024", "03/01/2024"]
    with pytest.raises(UnitdeltaError, match="(?s)'01/02/2024' could be read two.*--date-format"):
        run(cells, cells)
    for form, expected in (("%d/%m/%Y", [31, 2]), ("%m/%d/%Y", [1, 60])):
        units = run(cells, cells, model=days, input="x", date_format=form).units
        assert units["prediction_fg"].tolist() == expected


@pytest.mark.parametrize(
    ("bg", "fg", "sep", "message"),
    [
        (["$1", "$2"], ["$5", "6 €"], ",", r"fg.csv, column x: '6 €' and '\$5' mix curr.*--ignore"),
        (["$1", "$2"], ["£5", "£6"], ",", r"'£5' and '\$1' mix currencies"),
        (["1%", "2%"], ["5%", "0.06"], ",", "mix percentages with other numbers"),
        (["1%", "2%"], ["5", "6"], ",", "mix percentages with other numbers"),
        (["1.200 €", "950 €"], ["1 €", "2 €"], ",", "'1.200.*thousands separator.*--decimal"),
        (["$1.200", "$950"], ["$1", "$2"], ";", "1.200.*thousands separator.*--decimal"),
        (["(-3)", "1"], ["1", "2"], ",", r"'\(-3\)' is not a plain number"),
        (["$5", "$"], ["$1", "$2"], ",", r"'\$' is not a plain number"),
        (["31/12/2024", "12/31/2024"], ["31/12/2024"] * 2, ",", "'12/31/2024' is no date"),
        (["31/12/2024", "30/02/2024"], ["31/12/2024"] * 2, ",", "'30/02/2024' is no date"),
    ],
)
def test_a_guess_is_refused(bg, fg, sep, message):
    with pytest.raises(UnitdeltaError, match=f"(?s){message}"):
        run(bg, fg, sep)


def test_two_forms_of_date_suggest_no_flag_that_would_fail():
    Path("a.csv").write_text("id,x,y\n1,31/12/2024,31-Dec-2024\n2,30/11/2024,01-Nov-2024\n")
    result = attribute("a.csv", "a.csv", model="expr:x - y")
    assert result.units["prediction_fg"].tolist() == [0, 29]
    assert [own["flags"] for own in result.run["defaults"] if "dates" in own["choice"]] == ["", ""]
