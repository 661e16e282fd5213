"""The steps from the background's figure to the foreground's, over all rows, and the ledger.

A unit's amounts are linear in a few raw figures, given totals that are known only at the end. So
units, segments and the whole run all sum the raw figures, and one function turns those into steps.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from unitdelta.arrays import Floats
from unitdelta.options import Options
from unitdelta.results.aggregates.base import DRAFT, Aggregate, Digest, Findings
from unitdelta.results.aggregates.movers import Largest, Shortlist, largest
from unitdelta.results.chunk import Chunk
from unitdelta.snapshots.pairing import id_text, take

Figures = Mapping[str, Any]  # each a number, or an array over units or segments


class Bridge(Aggregate):
    """Units count as attributed here only if their figure is known in both snapshots."""

    tables = {"bridge": "csv", "bridge_segments": "csv", "ledger": None}
    gates = {"bridge": "", "relative": ""}

    def __post_init__(self) -> None:
        if self.options.output.total:
            self.schema.reserve([*self._steps, "status"], ["step", "value"])

    @classmethod
    def writes(cls, options: Options) -> Iterable[str]:
        total, by = options.output.total, bool(options.output.by)
        return ["bridge", *["bridge_segments"] * (total and by), *["ledger"] * total]

    def offers(self) -> Mapping[str, Sequence[str]]:
        return dict.fromkeys(self.gates, [*self._steps, "change"])

    @property
    def _causes(self) -> list[str]:
        return [*(cause.name for cause in self.schema.players), *self.schema.named("unexplained")]

    @property
    def _steps(self) -> list[str]:
        total, paired = self.options.output.total, self.schema.paired
        mix = paired and (total or bool(self.schema.weight))
        middle = [*["volume"] * total, *["mix"] * mix, *self._causes, "skipped"]
        return ["bg", *["left"] * paired, *middle, *["entered"] * paired, "fg"]

    def digest(self, chunk: Chunk) -> Digest:
        paired, total = self.schema.paired, self.options.output.total
        y = np.array(chunk.observed or chunk.outputs)
        known = ~np.isnan(y)
        known[0] &= paired or chunk.attributed
        counted = known.all(axis=0) & chunk.attributed
        weights = known * (1.0 if chunk.weights is None else chunk.weights[[0, -1]])
        y, own = np.where(known, y, 0), weights * counted
        amounts, plain = weights * y, chunk.weights is None and counted.all()
        causes = [chunk.causes[name] for name in self._causes] if chunk.attributed else []
        causes = causes if counted.all() else [np.where(counted, values, 0) for values in causes]
        state: dict[str, Any] = {
            "stayed" if chunk.status in ("attributed", "skipped") else chunk.status: np.array(
                [amounts.sum(axis=1), weights.sum(axis=1)]
            ),
            "counted": np.array([(own * y).sum(axis=1), own.sum(axis=1), own @ y.mean(axis=0)]),
            "causes": np.array([[c.sum()] * 2 if plain else own @ c for c in causes])
            if causes
            else None,
        }
        if chunk.status in ("left", "entered") and len(chunk):
            size = amounts.sum(axis=0)
            units = largest(size, top := self.options.output.top)
            named = zip(id_text(take(chunk.rows.ids, units)), size[units], strict=True)
            state[f"largest {chunk.status}"] = Largest(
                [{"id": i, "amount": a} for i, a in named], "amount", top
            )
        if (total or self.schema.weight) and chunk.status in ("attributed", "skipped"):
            state["movers"] = Shortlist.of(
                chunk.rows.ids,
                weights if total and paired else own,  # only a total has a skipped unit's amounts
                y,
                causes or [np.zeros(len(chunk))] * len(self._causes),
                counted,
                not total,
                self.options.output.top,
            )
        if not total:
            return Digest(state)
        change, gap = own[1] - own[0] * paired, amounts[1] - amounts[0] * paired
        raw = {
            "bg": amounts[0] * paired,
            "fg": amounts[1],
            "Δweight": change,
            "Δweight × y": change * y.mean(axis=0),
        }
        raw |= {
            step: gap * ~counted * (step == _status(chunk)) + 0.0
            for step in ("left", "skipped", "entered")
        }
        mean = own.mean(axis=0)
        raw |= {
            name: mean * causes[n] if causes else 0 * mean for n, name in enumerate(self._causes)
        }
        if self.schema.by and len(chunk):
            sums = chunk.grouping.add(np.array(list(raw.values())))
            state["segments"] = {
                key: dict(zip(raw, own, strict=True))
                for key, own in zip(chunk.grouping.keys, sums, strict=True)
            }
        state["raw"] = {name: values.sum() for name, values in raw.items()}
        status = pa.array(["attributed", _status(chunk)]).take(pa.array(~counted * 1))
        return Digest(state, rows={DRAFT + "ledger": {"status": status, **raw}})

    def finish(self, state: Any, found: Findings) -> None:
        nobody = np.zeros((2, 2))
        stayed, left, entered = (state.get(key, nobody) for key in ("stayed", "left", "entered"))
        (amounts, weights), (counted, sizes, middles) = stayed + left + entered, state["counted"]
        if not self.schema.paired:
            amounts[0], weights[0] = (found.record["reference"][key] for key in ("total", "weight"))
        rates, moved = _ratio(counted, sizes), []
        if self.options.output.total:
            complete = partial(self._totals, rates.mean(), sizes[1], amounts[0], weights[0])
            steps = complete(state["raw"])
            found.completions["ledger"] = partial(_ledger, complete, list(state["raw"]))
            if self.schema.by:
                keys = self.schema.in_order(state["segments"])
                raw = pd.DataFrame([state["segments"][key] for key in keys])
                bridges = pd.DataFrame(complete(raw))
                values, moved = bridges.to_numpy().ravel(), self._moved_most(keys, bridges)
                labels = self.schema.segment_columns(keys, len(steps))
                found.tables["bridge_segments"] = pd.DataFrame(
                    {**labels, "step": list(steps) * len(keys), "value": values}
                )
        else:
            (bg, fg), (before, after) = _ratio(amounts, weights), _ratio(*stayed)
            every = {"bg": bg, "fg": fg, "mix": np.diff(_ratio(middles, sizes))[0]}
            every |= zip(self._causes, _ratio(state["causes"], sizes).mean(axis=1), strict=True)
            before = before if self.schema.paired else bg
            every |= {
                "left": before - bg,
                "entered": fg - after,
                "skipped": (after - rates[1]) - (before - rates[0]),
            }
            steps = {step: every[step] for step in self._steps}
        rounding = 1e-14 * (abs(steps["bg"]) + abs(steps["fg"]))
        steps["skipped"] *= abs(steps["skipped"]) > rounding
        steps = {step: float(value) + 0.0 for step, value in steps.items()}
        found.tables["bridge"] = pd.DataFrame({"step": list(steps), "value": list(steps.values())})
        for step, value in (steps | {"change": steps["fg"] - steps["bg"]}).items():
            found.values["bridge", step] = value
            found.values["relative", step] = np.divide(value, abs(steps["bg"]))
        named = {
            kind: getattr(state.get(f"largest {kind}"), "entries", [])
            for kind in ("left", "entered")
        }
        found.record["waterfall"] = {"steps": steps, "largest": named, "segments": moved}
        if shortlist := state.get("movers"):
            scale = 1.0
            if self.options.output.total and not self.schema.paired:
                scale = float(_explained_share(sizes[1], weights[0]))
            movers = shortlist.entries(self.options.output.top, self._causes, scale)
            found.record["waterfall"]["movers"] = list(movers)

    def _moved_most(self, keys: Sequence[Any], bridges: pd.DataFrame) -> list[dict[str, Any]]:
        """The segments whose totals changed most, each with its steps and the largest that way."""
        change, found = (bridges["fg"] - bridges["bg"]).to_numpy(), []
        for place in largest(change, self.options.output.top):
            flows = bridges.iloc[place, 1:-1]
            step = (flows * (np.sign(change[place]) or 1)).idxmax()
            ends = {"bg": bridges["bg"][place], "change": change[place], "steps": dict(flows)}
            found.append({"values": list(keys[place]), "step": step, "effect": flows[step], **ends})
        return found

    def _totals(
        self, rate: float, size: float, total_bg: float, size_bg: float, raw: Figures
    ) -> dict[str, Any]:
        """`rate` is the counted units' over both snapshots, and `size` their foreground weight."""
        steps = {
            **raw,
            "volume": raw["Δweight"] * rate,
            "mix": raw["Δweight × y"] - raw["Δweight"] * rate,
        }
        if not self.schema.paired:  # each explained row bears its share of the background
            share = raw["Δweight"] * _ratio(1, size)
            steps |= {name: raw[name] * _explained_share(size, size_bg) for name in self._causes}
            steps |= {"bg": share * total_bg, "volume": share * (size - size_bg) * rate}
            steps["skipped"] = raw["fg"] - sum(
                steps[name] for name in ("bg", "volume", *self._causes)
            )
        return {step: steps[step] + 0.0 for step in self._steps}


def _status(chunk: Chunk) -> str:
    return "skipped" if chunk.attributed else chunk.status


def _ratio(amounts: Any, weights: Any) -> Floats:
    """0 where there is no weight, as when returns cancel all sales."""
    return np.where(weights != 0, np.divide(amounts, weights), 0.0)


def _explained_share(size: float, size_bg: float) -> Floats:
    """What an explained row's weight counts for: a cause acts on the mean of both sizes."""
    return _ratio(size + size_bg, 2 * size)


def _ledger(complete: Any, raw: Sequence[str], draft: pa.Table) -> pa.Table:
    steps = complete({name: draft[name].to_numpy() for name in raw})
    keys = draft.drop_columns(list(raw))
    return pa.table([*keys.columns, *steps.values()], [*keys.column_names, *steps])
