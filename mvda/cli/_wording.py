"""The library's messages, with flags and commands in place of Python's names."""

import re

from mvda.cli._arguments import FILE_OPTIONS

FOR_SURVIVAL = "For times to an event, pass --time-column and --event-column."

_OPTION = re.compile(
    rf"\b({'|'.join([*FILE_OPTIONS, 'column', 'drop_empty'])})="
    r"(\{'[^']*': '\w+'\}|'[^']*'|\([A-Z, ]+\)|\w+)"
)
#: Patterns for the other arguments, and what the shell calls them.
_FLAGS = {
    r"""\bcv=["']?(\w+)["']?""": r"--folds \1",
    r"\bsites=": "--site-column",
    r"\bneed a classifier": "need a classifier, such as --model landmark",
    r"\bgroups=": "--group-column",
    r"\bn_(repeats|permutations|candidates|jobs)\b=?": r"--\1",
    r"^n=": "-n ",
    r"^n(_clusters|_components)? must": "-n must",
    r"^(confidence|times|target|scoring) must": r"--\1 must",
    r"\btarget=(?=,)": "--target",
    r"\btarget=": "--target ",
    r"\bpartly_labelled=True": "--partly-labelled",
    r"\b(n_landmarks|solver|reconstruction)='?(\w+)'?": r"--set \1=\2",
    r"'auto', or a list of (.*) and instances of .*ColumnExpert": r"'auto', or some of \1",
    r"a regressor, such as mvda\.LandmarkRegressor": (
        "--model landmark-regressor (for times to an event, --time-column and --event-column)"
    ),
}
_COMMANDS = {
    "mvda.adapt(model, X)": "'mvda adapt'",
    "mvda.suggest_labels": "'mvda suggest'",
    "mvda.novelty": "'mvda predict --novelty'",
}


def with_commands(text: str) -> str:
    """The text with commands in place of functions."""
    for function, command in _COMMANDS.items():
        text = text.replace(function, command)
    return text


def for_the_shell(message: str) -> str:
    """The message as one line, with options as flags: `ids=False` becomes `--ids no`."""

    def flag(match: re.Match[str]) -> str:
        name = "label-column" if match[1] == "column" else match[1].replace("_", "-")
        if name == "drop-empty":
            return "--drop-empty"
        if name == "long":
            return "--long " + re.sub(r"[() ]", "", match[2])
        if name in ("drop", "text") and match[2].isdecimal():
            return f"--{name} @{int(match[2]) + 1}"
        value = re.sub(r"^\{'(.*)': '(\w+)'\}$", r"'\1=\2'", match[2])
        value = {"True": "yes", "False": "no"}.get(value, value)
        return f"--{name} " + re.sub(r"^'(\w[\w=.-]*)'$", r"\1", value)

    for pattern, replacement in _FLAGS.items():
        message = re.sub(pattern, replacement, message)
    return " ".join(with_commands(_OPTION.sub(flag, message)).splitlines())
