"""The manual's crontab, run as cron would run it for a week."""

import re
import subprocess
import sys
from pathlib import Path

from helpers import ROOT

PAGE = (ROOT / "docs/unattended.md").read_text(encoding="utf-8")
# Stands in for `date`, with the calendar set to $TODAY.
CLOCK = """#!/bin/sh
if [ "$1" = -d ]; then exec /bin/date -d "$TODAY $2" "$3"; fi
exec /bin/date -d "$TODAY" "$1"
"""


def blocks(kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_the_crontab_leads_to_an_alert_and_on_to_the_history(tmp_path):
    subprocess.run([sys.executable, ROOT / "sample_data/make_nightly.py", tmp_path], check=True)
    programs = tmp_path / ".venv/bin"
    programs.mkdir(parents=True)
    (programs / "unitdelta").symlink_to(Path(sys.executable).with_name("unitdelta"))
    (programs / "date").write_text(CLOCK)
    (programs / "date").chmod(0o755)

    (crontab,) = blocks("crontab")
    assert not re.search(r"(?<!\\)%", crontab), "cron would end the command there"
    setting, *lines = crontab.replace("/opt/scoring", str(tmp_path)).splitlines()
    nightly_run, history = [line.split(maxsplit=5)[5].replace(r"\%", "%") for line in lines]

    def cron(command, day):
        environment = {"PATH": setting.removeprefix("PATH="), "TODAY": f"2026-03-{day:02}"}
        environment["HOME"] = str(Path.home())
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        done = subprocess.run(["/bin/sh", "-c", command], env=environment, cwd="/", **output)
        return done.returncode, done.stdout

    mail = {day: cron(nightly_run, day) for day in range(2, 8)}
    blank_incomes, incomes_in_cents, week = blocks("text")
    assert mail.pop(4) == (1, blank_incomes)
    assert mail.pop(7) == (0, incomes_in_cents)
    assert set(mail.values()) == {(0, "")}
    assert "income looks broken: blank in every row" in blank_incomes
    assert "income looks broken: 100 times its old value" in incomes_in_cents

    assert cron(history, 7) == (0, "")
    page = (tmp_path / "history/history.html").read_text(encoding="utf-8")
    assert "2026-03-07: Input income looks broken: 100 times" in page
    assert page.count("<svg") == 3
    assert cron(history.replace(" --quiet", ""), 7) == (0, week)
