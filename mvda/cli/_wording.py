"""Notes in the words of the command line: flags for options, and commands for functions."""

import shlex
from argparse import Namespace
from collections.abc import Mapping
from functools import partial
from typing import Any

from mvda.messages import Name, Note, Option

#: The arguments whose flags have other names.
_RENAMED = {
    "censored": "censored_value",
    "column": "label_column",
    "cv": "folds",
    "groups": "group_column",
    "kinds": "kind",
    "n": "number",
    "n_candidates": "candidates",
    "n_clusters": "number",
    "n_columns": "signature",
    "n_components": "number",
    "n_jobs": "jobs",
    "n_permutations": "permutations",
    "n_repeats": "repeats",
    "random_state": "seed",
    "sites": "site_column",
}
_NAMES = {
    "mvda.LandmarkClassifier": "--model landmark",
    "mvda.LandmarkCompetingRisks": "--censored-value",
    "mvda.LandmarkRegressor": "--model landmark-regressor",
    "mvda.LandmarkSurvival": "--time-column and --event-column",
    "mvda.adapt": "'mvda adapt'",
    "mvda.novelty": "'mvda predict --novelty'",
    "mvda.suggest_labels": "'mvda suggest'",
}


def for_the_shell(message: str | BaseException, args: Namespace) -> str:
    """Return the message with the flags of the running command: `ids=False` becomes `--ids no`."""
    return Note.of(message).worded(partial(_words, args))


def _words(args: Namespace, field: Option | Name) -> str:
    name = _RENAMED.get(field.name, field.name)
    flag = "--" + name.replace("_", "-")
    if isinstance(field, Name):
        return flag if name in args else _NAMES.get(field.name, field.name)
    if name not in args:
        if "set" not in args:
            return str(field)
        value = "VALUE" if field.value is ... else field.value
        return "--set " + shlex.quote(f"{field.name}={value}")
    is_switch = isinstance(getattr(args, name), bool)
    if field.value is ... or is_switch:
        return flag
    repeats = isinstance(field.value, list) and name != "long"
    texts = [_as_typed(name, value) for value in (field.value if repeats else [field.value])]
    return " ".join(flag + ("=" if x.startswith("-") else " ") + shlex.quote(x) for x in texts)


def _as_typed(name: str, value: Any) -> str:
    """An option's value as the flag of that name takes it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        ((view, own),) = value.items()
        return f"{view}={_as_typed(name, own)}"
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if isinstance(value, int) and name in ("drop", "text", "label_column"):
        return f"@{value + (value >= 0)}"
    return str(value)
