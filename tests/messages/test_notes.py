import pickle
import warnings
from copy import deepcopy

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import mvda
from mvda.messages._notes import Name, Note, Option
from mvda.messages._warnings import each_warning_once, warn


def shouted(term):
    return term.name.upper()


def test_only_options_and_names_are_reworded():
    inner = Note("pass {option}", option=Option("cv", 5))
    note = Note("{column!r}: {advice} to {f}.", column="cv=5 {x}", advice=inner, f=Name("fit"))
    assert note == "'cv=5 {x}': pass cv=5 to fit."
    assert note.worded(shouted) == "'cv=5 {x}': pass CV to FIT."


@pytest.mark.parametrize("copied", [deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_an_error_keeps_its_note_between_processes(copied):
    error = copied(ValueError(Note.joined(["Use {this}:", "", Option("sites")])))
    assert str(error) == "Use {this}: sites="
    assert Note.of(error).worded(shouted) == "Use {this}: SITES"


def test_a_foreign_message_is_a_note_of_its_text():
    assert Note.of(ValueError("{a} cv=5")).worded(shouted) == "{a} cv=5"


def test_warnings_merge_by_topic_and_not_by_digits():
    with pytest.warns(UserWarning) as given, each_warning_once() as notes:
        warnings.simplefilter("always")
        for count, column in [(3, "gene1"), (4, "gene1"), (3, "gene2")]:
            warn("{count} cells of {column}", count=count, column=column)
    assert notes == [str(w.message) for w in given] == ["3 cells of gene1", "3 cells of gene2"]


def test_a_warning_points_at_the_callers_line():
    X = np.random.default_rng(0).normal(size=(30, 2))
    with pytest.warns(UserWarning, match="count as different") as given:
        make_pipeline(mvda.LandmarkClassifier(experts=["linear"])).fit(X, ["a", "A", "b"] * 10)
    assert {warning.filename for warning in given} == {__file__}
