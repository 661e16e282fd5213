"""--label and --number-format show in every view, stay text, and change no table."""

import pandas as pd
import pytest
from helpers import PSID, cli, save
from shown import in_every_format

import unitdelta
from unitdelta import UnitdeltaError

BG = pd.DataFrame({"product": list("ABC"), "quantity": [100, 50, 1], "revenue": [1000, 1000, 30]})
FG = pd.DataFrame({"product": list("AB"), "quantity": [80, 100], "revenue": [880, 2000]})
REVENUE = {"id": "product", "amount": "revenue", "weight": "quantity", "total": True}
LABELS = {
    "title": "March close",
    "output": "Net sales",
    "bg": "Last year",
    "fg": "This year",
    "units": "products",
    "rate": "Price",
    "volume": "Items sold",
}


def picture_text(figure):
    from matplotlib.text import Text

    figure.draw_without_rendering()
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def test_every_view_has_the_users_words_and_numbers():
    result = unitdelta.attribute(BG, FG, label=LABELS, number_format="€{:,.0f}", **REVENUE)
    views = in_every_format(result) | {"picture": picture_text(result.plot())}
    for name, text in views.items():
        assert "Net sales rose by €850 (41.9%), from €2,030 to €2,880." in text, name
        for label in ("March close", "Last year", "This year", "Price", "Items sold (+€440)"):
            assert label in text, name
    assert "left -€30" in views["console"] and "Products 2 attributed" in views["console"]
    pd.testing.assert_frame_equal(result.bridge, unitdelta.attribute(BG, FG, **REVENUE).bridge)


@pytest.mark.parametrize("command", ["attribute", "compare"])
def test_a_percentage_moves_in_points(command):
    bg = BG.assign(margin=0.3 * BG["revenue"])
    fg = FG.assign(margin=0.275 * FG["revenue"])
    ratio = {"id": "product", "amount": "margin", "weight": "revenue", "ignore": "quantity"}
    result = getattr(unitdelta, command)(bg, fg, number_format="{:.1%}", **ratio)
    views = in_every_format(result)
    for name, text in views.items():
        assert "fell by 2.5 points, from 30.0% to 27.5%" in text, name
    assert "-2.5 pts" in views["console"]


@pytest.mark.parametrize(
    ("number_format", "written"),
    [
        ("{:,.2f} kr", "850.00 kr (41.9%), from 2,030.00 kr"),
        ("${:+,d}", "$850 (41.9%), from $2,030"),
        ("£{}", "£850 (41.9%), from £2,030"),
        ("{0:.1e}", "8.5e+02 (41.9%), from 2.0e+03"),
    ],
)
def test_a_number_format_is_written_as_python_would(number_format, written):
    result = unitdelta.attribute(BG, FG, number_format=number_format, **REVENUE)
    assert all(written in text for text in in_every_format(result).values())


def test_a_price_does_not_get_the_format_of_its_total(tmp_path):
    files = save(tmp_path, BG, FG.assign(revenue=[900, 2000]))
    unitdelta.attribute(*files, number_format="€{:,.0f}", out="run", **REVENUE)
    shown = cli("show", "run", "A", cwd=tmp_path).stdout
    assert "from 10.0 to 11.2" in " ".join(shown.split())
    assert "In the ledger: €1,000 to €900" in shown


@pytest.mark.parametrize("text", ["=1+1", "<b>x</b>", "[red]*x*", "Sheet1!A1", "$a$ \\frac"])
def test_labels_and_formats_stay_text(text):
    labels = {key: f"{text} {key}" for key in LABELS}
    result = unitdelta.attribute(BG, FG, label=labels, number_format=text + "{:.0f}", **REVENUE)
    for name, shown in in_every_format(result).items():
        for key in ("title", "output", "bg", "rate"):
            assert f"{text} {key}" in shown, name
        assert f"from {text}2030" in shown, name
    assert "title" in picture_text(result.plot())


def test_a_label_cannot_steer_the_terminal():
    labels = dict.fromkeys(LABELS, "\x1b[2J")
    result = unitdelta.attribute(BG, FG, label=labels, number_format="\x07{}", **REVENUE)
    assert not {"\x1b", "\x07"} & set(str(result))


def test_inputs_and_the_mechanism_take_labels_in_a_plain_run():
    labels = {"output": "Pay", "input_experience": "Years worked", "mechanism": "Market"}
    text = in_every_format(unitdelta.attribute(*PSID, detail=True, label=labels))["html"]
    assert "Pay rose by 0.576" in text and "via Years worked" in text and "Market +0.520" in text


def test_a_config_file_takes_a_table_of_labels(tmp_path):
    (tmp_path / "close.toml").write_text("[label]\ntitle = 'Wages, 1976 to 1982'\n")
    run = cli("attribute", *PSID, "--config", "close.toml", cwd=tmp_path)
    assert run.stdout.startswith("Wages, 1976 to 1982\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "volumme=Items"}, "nothing called volumme.\nChoose from: title, .*volume"),
        ({"label": "Price"}, "is incomplete"),
        ({"number_format": "#,##0"}, "one field for the number"),
        ({"number_format": "{} to {}"}, "one field"),
        ({"number_format": "{0.__class__}"}, "one field"),
        ({"number_format": "{:999999999f}"}, "one field"),
    ],
)
def test_what_names_nothing_is_refused(options, message):
    with pytest.raises(UnitdeltaError, match=message):
        unitdelta.attribute(BG, FG, **options, **REVENUE)


def test_no_view_speaks_of_a_mechanism_that_cannot_act():
    for options in (REVENUE, {"id": "product", "model": "expr:revenue"}):
        for name, text in in_every_format(unitdelta.attribute(BG, FG, **options)).items():
            assert "mechanism" not in text.lower(), name
