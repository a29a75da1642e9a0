"""The public data sets of the benchmarks, read from the folder that MVDA_DATA names."""

import os
import sys
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import mvda


def folder():
    return Path(os.environ.get("MVDA_DATA") or sys.exit("Set MVDA_DATA: see docs/benchmarks.md."))


def digits():
    """UCI Multiple Features: 2,000 digits, six views."""
    tables = {
        name: np.loadtxt(
            folder() / f"multiple_features/mfeat-{name}.csv", delimiter=",", skiprows=1
        )
        for name in ("fou", "fac", "kar", "pix", "zer", "mor")
    }
    return mvda.Views({k: t[:, :-1] for k, t in tables.items()}), tables["fou"][:, -1].astype(int)


def uwave():
    """896 gestures, one view for each axis."""
    files = {axis: folder() / f"uwave/uWaveGestureLibrary_{axis}_TRAIN" for axis in "XYZ"}
    tables = {axis: np.loadtxt(file, delimiter=";") for axis, file in files.items()}
    return mvda.Views({k: t[:, 1:] for k, t in tables.items()}), tables["X"][:, 0].astype(int)


def matlab(name):
    content = loadmat(folder() / f"{name}.mat")
    labels = content.get("y", content.get("Y")).ravel().astype(int)
    return mvda.Views([x.astype(float) for x in content["X"].ravel()]), labels


def multi_view_sets():
    return {
        "Digits": digits(),
        "uWave": uwave(),
        **{name: matlab(name) for name in ("LandUse-21", "MSRC-v5", "Prokaryotic")},
    }


def halves(y, seed=0):
    """Row numbers of a stratified training half and test half."""
    return train_test_split(np.arange(len(y)), test_size=0.5, stratify=y, random_state=seed)


def noisy_digits(n_samples, half=0, dtype=np.float64):
    """Three standardised digit views (187 columns), resampled from one half, with noise added."""
    X, y = digits()
    rng = np.random.default_rng(half)
    rows = rng.choice(halves(y)[half], n_samples)
    views = {name: scale(X[name]).astype(dtype)[rows] for name in ("fou", "kar", "zer")}
    for values in views.values():
        values += 1.2 * rng.standard_normal(values.shape, dtype)
    return mvda.Views(views), y[rows]
