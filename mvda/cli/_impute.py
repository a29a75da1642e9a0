"""`mvda impute`."""

import re
from argparse import Namespace
from pathlib import Path

import mvda
from mvda.cli._inputs import output_paths
from mvda.cli._models import new_data, new_estimator, saved_model
from mvda.cli._outputs import show, showing_progress, write_table
from mvda.messages import listed


def impute(args: Namespace) -> None:
    """Write each view with its gaps filled."""
    if args.saved and args.set:
        raise ValueError("--saved uses an imputer as it is: drop --set.")
    imputer = (
        saved_model(args, "transform") if args.saved else new_estimator("LandmarkImputer", args)
    )
    if not isinstance(imputer, mvda.LandmarkImputer):
        raise ValueError(f"{args.saved} holds a {type(imputer).__name__}, not a LandmarkImputer.")
    X = new_data(args, imputer)
    folder, names = Path(args.output).expanduser(), getattr(imputer, "view_names_", X.names)
    paths = {name: folder / (re.sub(r"[/\\:]", "_", name) + ".csv") for name in names}
    if len({str(path).lower() for path in paths.values()}) < len(paths):
        raise ValueError(f"The views {listed(names)} would share a file. Give them other names.")
    folder.mkdir(parents=True, exist_ok=True)
    output_paths(args, *paths.values())
    with showing_progress(imputer):
        filled = imputer.transform(X) if args.saved else imputer.fit_transform(X)
    for name, path in paths.items():
        table, coding = filled.to_frame(name), imputer.schema_[name].coding
        for position in coding.booleans if coding else ():
            table.isetitem(position, table.iloc[:, position].astype("boolean"))
        write_table(table, path)
    show("How well the other views predict each view (r2 of 0 is the mean)", imputer.report_)
