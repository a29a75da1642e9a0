"""A signature's model for one set of views, in a form that can be worked by hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mvda.data import Schema
from mvda.learner import Learner
from mvda.signature._counts import counts_note
from mvda.signature._panel import Panel


@dataclass(frozen=True, repr=False, eq=False)
class Equation:
    """score = intercept + Σ coefficient × value. It unpacks as `coefficients, intercept`.

    Printing it gives all that is needed to work it by hand.

    Attributes
    ----------
    coefficients : Series
        By (view, column), for values in their own units. A category has the term `column=category`,
        which is 1 or 0. With several scores, such as for three classes, it is a DataFrame with a
        column for each.
    intercept : float
        With several scores, a Series.
    limits : DataFrame
        For each term the `lowest` and `highest` value that counts, and the value of a `gap`.
    scores : list of str
        What each score is, such as "log-odds of 'ill'".
    notes, reading : list of str
        How values enter the equation, and how its scores become a prediction.
    """

    coefficients: Any
    intercept: Any
    limits: pd.DataFrame
    scores: list[str]
    notes: list[str]
    reading: list[str]

    def __getitem__(self, position: int) -> Any:
        return (self.coefficients, self.intercept)[position]

    def __repr__(self) -> str:
        names = [f"{column} ({view})" for view, column in self.limits.index]
        coefficients, lines = pd.DataFrame(self.coefficients).to_numpy(), []
        for score, intercept, own in zip(
            self.scores, np.atleast_1d(self.intercept), coefficients.T, strict=True
        ):
            lines.append(f"{score} = {intercept:.6g}")
            lines += [
                f"    {'-' if value < 0 else '+'} {abs(value):.6g} × {name}"
                for name, value in zip(names, own, strict=True)
            ]
        if names:
            limits = self.limits.replace([-np.inf, np.inf], np.nan).set_axis(names)
            lines += ["", limits.to_string(float_format="{:.10g}".format, na_rep="")]
        return "\n".join([*lines, "", *self.notes, *self.reading])


def equation_of(model: Learner, names: Sequence[str], schema: Schema, panel: Panel) -> Equation:
    """Return the equation of a committee of `EquationExpert`s, for a sample with these views."""
    pattern, committee = np.isin(model.view_names_, names), model.committee_
    (weights,) = committee.fusion.weights(pattern[None])
    intercept, ranges = np.zeros(committee.n_outputs), {}
    coef: dict[str, Any] = {}
    for weight, member in zip(weights, committee.members, strict=True):
        expert: Any = member.expert
        calibration: Any = member.calibration
        intercept += weight * calibration.evidence(expert.intercept)
        for name in expert.view_names if weight else ():
            coef[name] = coef.get(name, 0) + weight * calibration.slopes * expert.coef[name]
            ranges[name] = expert.ranges[name]
    terms = [(name, column) for name in coef for column in _terms(model, name, panel)]
    index = pd.MultiIndex.from_tuples(terms, names=["view", "column"])
    limits = pd.DataFrame(
        [row for own in ranges.values() for row in zip(own.low, own.high, own.centre, strict=True)],
        index,
        ["lowest", "highest", "gap"],
        float,
    )
    form = model.linear_form(pattern)
    slopes = np.vstack([np.zeros((0, len(intercept))), *coef.values()]) @ form.matrix
    offsets = form.offsets + intercept @ form.matrix - limits["gap"].to_numpy() @ slopes
    words = form.scores, _value_notes({name: schema[name] for name in coef}, model), form.reading
    if len(form.scores) == 1:
        coefficients = pd.Series(slopes[:, 0], index, name="coefficient")
        return Equation(coefficients, float(offsets[0]), limits, *words)
    outputs = list(form.outputs)
    table = pd.DataFrame(slopes, index, outputs)
    return Equation(table, pd.Series(offsets, outputs), limits, *words)


def _terms(model: Learner, name: str, panel: Panel) -> list[Any]:
    coding: Any = model.schema_[name].coding
    return list(coding.coded_columns if coding and coding.categories else panel[name].index)


def _value_notes(schema: Schema, model: Learner) -> list[str]:
    if not schema:
        return ["These views have none of the signature's columns."]
    notes = [counts_note(name, fitted) for name, fitted in schema.items() if fitted.is_counts]
    notes += [
        "A value beyond its lowest or highest counts as that limit, and a blank as the gap.",
        "A view with nothing but gaps is missing: take the equation without it.",
    ]
    if any(model.schema_[name].coding for name in schema):
        notes.append("A term column=category, or a boolean, is 1 if it holds and 0 if not.")
    return notes
