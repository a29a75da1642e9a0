"""The sentences of a report: what was found, and what to do about it."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from mvda.messages import counted, listed
from mvda.shift._diagnosis import MIN_ROWS
from mvda.shift._novelty import USUAL_NOVEL_SHARE
from mvda.shift._study import Study

#: Wild values are mentioned when this share of the rows has some, in a view that is not stable.
_MANY_WILD = 0.05


@dataclass
class Advice:
    """Puts a study into words. `table` is that of the report's views."""

    study: Study
    table: pd.DataFrame
    self_trains: bool

    def sentences(self, new_mix: pd.DataFrame | None, novel_share: float | None) -> list[str]:
        """All the advice. Each argument is None unless it is a finding."""
        advice = list(self._on_panel())
        if not self.study.found.judged.any():
            return [
                *advice,
                f"The batch is too small to judge: a view needs {MIN_ROWS} samples, now and in "
                "training. Without labels, adapt mends no drift.",
            ]
        for v, name in enumerate(self.table.index):
            advice += self._on_view(v, name)
        advice += self._on_batch()
        if new_mix is not None:
            growth = (new_mix["estimated"] - new_mix["training"]).to_numpy()
            was, now = new_mix.to_numpy()[growth.argmax()]
            advice.append(
                f"The class mix has changed: class {listed(new_mix.index[[growth.argmax()]])} grew "
                f"most, from {was:.0%} to about {now:.0%}. adapt takes the new mix as the prior."
            )
        if novel_share is not None:
            advice.append(
                f"{novel_share:.0%} of the samples are unlike those of training, against "
                f"{USUAL_NOVEL_SHARE:.0%} there. They have moved, or are of a kind that the model "
                "has never seen, however sure it is of them. mvda.novelty scores each sample."
            )
        advice = advice or ["Nothing has changed beyond chance. Use the model as it is."]
        return advice + list(self._on_precomputed())

    def _on_precomputed(self) -> Iterator[str]:
        tables = self.study.sent.tables.items()
        if given := [name for name, t in tables if t.kind != "features" and t.observed.any()]:
            yield (
                f"View {listed(given)} is precomputed, so only its agreement with other views is "
                "checked. A drift in its values is neither measured nor undone."
            )

    def _on_panel(self) -> Iterator[str]:
        study, panel = self.study, self.study.panel
        for name, lost in panel.lost.items():
            if blank := study.column_names(name, lost & ~panel.stuck[name]):
                yield (
                    f"View {name!r} lacks {counted(len(blank), 'column')}: {listed(blank, 3)}. "
                    "adapt returns a model for the others."
                )
            if stuck := study.column_names(name, panel.stuck[name]):
                yield (
                    f"View {name!r} is stuck at one value in {counted(len(stuck), 'column')}: "
                    f"{listed(stuck, 3)}. Check the sensor; adapt returns a model for the others."
                )
        if extra := [column for columns in panel.extra.values() for column in columns]:
            yield (
                f"The model does not know {counted(len(extra), 'column')}: {listed(extra, 3)}. "
                "adapt leaves them out."
            )

    def _on_view(self, v: int, name: str) -> Iterator[str]:
        found, row = self.study.found, self.table.iloc[v]
        drift = found.drifts.get(name)
        if row["status"] == "broken":
            remedy = "adapt ignores it" if found.ignored[v] else "no sound view is left to use"
            yield (
                f"View {name!r} no longer tells what it did, whatever its gain and offset. Check "
                f"that its rows belong to the right samples; {remedy}."
            )
        elif row["status"] == "absent":
            yield f"View {name!r} was not sent. The model predicts from the others."
        elif not found.judged[v]:
            yield f"View {name!r} has too few samples to judge; it needs {MIN_ROWS}."
        elif drift is not None and drift.moved.any() and not found.disputed[v]:
            count = counted(len(self.study.column_names(name, drift.moved)), "column")
            moved = f"View {name!r} has moved in {count}, most in {listed(row['columns'])}."
            if name not in found.unmended:
                yield f"{moved} Check its units and calibration; adapt undoes gain and offset."
            elif self.self_trains or name in found.corrections:
                yield f"{moved} Gain and offset do not explain all of that."
            else:
                yield (
                    f"{moved} Undoing that is not seen to help, so adapt leaves it: the samples "
                    "themselves may differ."
                )
        if drift is not None and drift.wild > _MANY_WILD and row["status"] != "stable":
            yield (
                f"In view {name!r}, {drift.wild:.0%} of the samples hold a value far outside the "
                "others. If that is a code for a missing value, set it to NaN: adapt does not."
            )

    def _on_batch(self) -> Iterator[str]:
        found = self.study.found
        if self.self_trains:
            yield (
                "Each class seems to have moved in its own way. adapt looks for the classes again "
                "in this batch, and can mistake one for another. A few labels would settle it: "
                "see mvda.suggest_labels."
            )
        elif found.ambiguous:
            yield (
                "No view is as it was, and drift cannot be told from another class mix, so adapt "
                "mends neither. A stable view or some labels would settle it."
            )
        elif found.unmended:
            yield "Labels would show what that costs, and help to mend it: see mvda.suggest_labels."
        if found.disputed.any():
            yield (
                f"Views {listed(self.table.index[found.disputed])} disagree, and there is no way "
                "to tell which is at fault. Check that their rows belong to the same samples."
            )
