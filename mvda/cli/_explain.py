"""`mvda explain` and `mvda importance`: what each column does for a model."""

from argparse import Namespace
from typing import Any

import pandas as pd

import mvda
from mvda._pipelines import last_step_and_input
from mvda.cli._figures import check_figure, write_figure
from mvda.cli._inputs import output_paths
from mvda.cli._labels import read_training_data
from mvda.cli._models import chosen_estimator, new_data, saved_model
from mvda.cli._outputs import note, shows_progress, write_table
from mvda.data import Views
from mvda.learner import Learner
from mvda.messages import listed
from mvda.targets import TargetKind


def explain(args: Namespace) -> None:
    """Write each sample's output as a sum over its columns, or draw that for one sample."""
    output, figure = output_paths(args, args.output, args.plot)
    check_figure(figure)
    model = saved_model(args, "predict")
    X = _chosen_samples(new_data(args, model), args.sample)
    if figure and len(X) > 1:
        raise ValueError(f"--plot draws one sample. Name it, as in --sample {X.ids[0]}.")
    learner, given = last_step_and_input(model, X)
    if not isinstance(learner, Learner | mvda.Signature):
        raise ValueError(
            f"explain needs one of the landmark models, not a {type(learner).__name__}."
        )
    kind = learner.target_
    result = mvda.explain(learner, given, _target(kind, args.target), verbose=shows_progress())
    note(f"The output that is explained: {result.output}.")
    if figure:
        write_figure(mvda.plot.explanation(result), figure)
    if args.output or not figure:
        names = [f"{view}:{column}" for view, column in result.values.columns]
        parts = result.by_view if args.by_view else result.values.set_axis(names, axis=1)
        total = (result.values.sum(axis=1) + result.base).rename("output")
        targets = [result.target] if kind.class_labels() else []
        table = pd.concat([*targets, total, result.base, parts], axis=1)
        write_table(table.set_axis(X.ids), output)


def importance(args: Namespace) -> None:
    """Write the columns in the order of their importance, with direction and stability."""
    output, figure = output_paths(args, args.output, args.plot)
    check_figure(figure)
    model = chosen_estimator(args)
    data = read_training_data(args, model)
    note(f"Fitting on all samples, and on {2 * args.repeats} halves of them...")
    table = mvda.inspection.feature_importance(
        model,
        data.X,
        data.y,
        positive=args.positive,
        adjust_for=args.adjust_for,
        groups=data.groups,
        sites=data.sites,
        n_repeats=args.repeats,
        n_candidates=args.candidates,
        n_jobs=args.jobs,
        random_state=args.seed,
        verbose=shows_progress(),
    )
    note(f"Stable columns: {table['stable'].sum()} of {len(table)}.")
    if (target := table.attrs.get("target")) is not None:
        note(f"A positive direction is towards {listed([target])}.")
    write_table(table, output, ["view", "column"])
    if figure:
        write_figure(mvda.plot.feature_importance(table), figure)


def _chosen_samples(X: Views, names: list[str]) -> Views:
    """The samples with these ids; all, if none is named."""
    ids = X.ids.astype(str)
    if absent := [name for name in names if name not in ids]:
        raise ValueError(f"There is no sample {listed(absent)}. The ids are {listed(X.ids, 3)}.")
    return X[ids.isin(names)] if names else X


def _target(kind: TargetKind, text: str | None) -> Any:
    """The class or the output whose name is written so, or else the position of an output."""
    names = {str(name): name for name in (*kind.class_labels(), *kind.output_names)}
    return text and names.get(text, int(text) if text.isdecimal() else text)
