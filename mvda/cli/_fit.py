"""`mvda fit`."""

from argparse import Namespace

from sklearn.utils.validation import has_fit_parameter

from mvda.cli._inputs import output_paths
from mvda.cli._labels import read_training_data
from mvda.cli._models import check_savable, chosen_estimator, save_model
from mvda.cli._outputs import note, showing_progress


def fit(args: Namespace) -> None:
    """Fit a model and save it."""
    (output,), model = output_paths(args, args.output), chosen_estimator(args)
    name = type(model).__name__
    if args.site_column and not has_fit_parameter(model, "sites"):
        raise ValueError(f"{name} makes no use of sites. Drop --site-column, or --model.")
    data = read_training_data(args, model)
    given = {"groups": data.groups, "sites": data.sites}
    given = {name: values for name, values in given.items() if has_fit_parameter(model, name)}
    check_savable(args, model, data.X)
    with showing_progress(model):
        model.fit(data.X, data.y, **given)
    save_model(args, model, data.missing, output)
    note(f"Fitted {name} on {len(data.X)} samples. Wrote {output}.")
