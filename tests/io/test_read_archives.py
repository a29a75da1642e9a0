import gzip
import io
import os
import struct
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.io import mmwrite, savemat
from scipy.sparse import csc_array, csr_matrix, issparse, save_npz

from mvda import read_labels, read_views

A, B = np.arange(12.0).reshape(4, 3), np.arange(8.0).reshape(4, 2) % 3
Y, IDS = np.array([1, 2, 1, 2]), np.array(["007", "b", "c", "d"])


def cells(*values):
    array = np.empty(len(values), object)
    for i, value in enumerate(values):
        array[i] = value
    return array


def assert_views(X, /, **expected):
    assert X.names == tuple(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(X.to_frame(name), values)


def test_npz(tmp_path):
    file = tmp_path / "data.npz"
    np.savez(file, a=A, b=B, y=np.array(["x", "NA", "z", "x"]), ids=IDS, is_test=Y > 1)
    X = read_views(file)
    assert_views(X, a=A, b=B)
    assert X.ids.tolist() == IDS.tolist()
    assert read_labels(file).to_dict() == {"007": "x", "c": "z", "d": "x"}
    assert read_labels(file, "is_test", ids=False).tolist() == [False, True, False, True]
    assert_views(read_views(file, drop="a"), b=B)
    assert_views(read_views({"new": file}, variables="b"), new=B)


def test_codes_for_unknown_values(tmp_path):
    file = tmp_path / "data.npz"
    np.savez(file, a=A.astype(int), b=np.float32(B - 0.1), y=Y)
    X = read_views(file, missing=["2", "-0.1"])
    assert_views(X, a=np.where(A == 2, np.nan, A), b=np.float32(np.where(B, B - 0.1, np.nan)))
    assert read_labels(file, missing="2").to_dict() == {0: 1, 2: 1}
    save_npz(file, csc_array(B))
    assert_views(read_views(file, missing="-999"), data=B)
    for code in "02":
        with pytest.raises(ValueError, match=f"sparse, so its {code} cannot become a gap"):
            read_views(file, missing=code)


def test_a_training_and_a_test_set_are_not_transposed_into_views(tmp_path):
    np.savez(file := tmp_path / "data.npz", train=A, test=A[:2], y_train=Y, y_test=Y[:2])
    with pytest.raises(ValueError, match="do not have the same samples"):
        read_views(file)
    assert_views(read_views(file, variables="train"), train=A)


def test_single_arrays(tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.save(tmp_path / "kinds.npy", Y)
    save_npz(tmp_path / "b.npz", csc_array(B))
    X = read_views([tmp_path / "a.npy", tmp_path / "b.npz"])
    assert_views(X, a=A, b=B)
    assert issparse(X["b"])
    assert read_labels(tmp_path / "kinds.npy").tolist() == Y.tolist()


@pytest.mark.parametrize(
    "content",
    [
        {"X": cells(A, B), "Y": Y[:, None]},
        {"data": cells(A.T, csc_array(B.T)), "truelabel": cells(Y, Y)},
        {"X": cells(A, B), "gt": Y.astype(float), "folds": np.ones((4, 5)), "about": {"a": 1}},
    ],
)
def test_matlab_cell_arrays(content, tmp_path):
    savemat(file := tmp_path / "data.mat", content)
    assert_views(read_views(file), view0=A, view1=B)
    assert read_labels(file).tolist() == Y.tolist()


def test_the_labels_settle_where_the_samples_are(tmp_path):
    savemat(file := tmp_path / "data.mat", {"X": cells(A.T, A.T), "y": cells(*"abab")})
    assert_views(read_views(file), view0=A, view1=A)
    assert_views(read_views(file, samples="rows"), view0=A.T, view1=A.T)
    assert read_labels(file).tolist() == list("abab")


def test_matlab_7_3(tmp_path):
    h5py = pytest.importorskip("h5py")
    file, sparse = tmp_path / "data.mat", csc_array(B)
    with h5py.File(file, "w", userblock_size=512) as content:
        parts = content.create_group("#refs#")
        parts["a"] = A.T
        group, zeros = parts.create_group("b"), parts.create_group("zeros")
        group.attrs["MATLAB_sparse"] = zeros.attrs["MATLAB_sparse"] = 4
        group["data"], zeros["jc"] = sparse.data, np.zeros(2, np.uint64)
        group["ir"], group["jc"] = sparse.indices.astype("u8"), sparse.indptr.astype("u8")
        for word in ("ash", "oak"):
            parts[word] = np.array([[ord(letter)] for letter in word], np.uint16)
            parts[word].attrs["MATLAB_class"] = np.bytes_("char")
        parts["none"] = np.zeros(2, np.uint64)
        parts["none"].attrs["MATLAB_empty"] = 1
        for name, members in {"X": "a b zeros", "Y": "ash oak none ash"}.items():
            references = [[parts[member].ref] for member in members.split()]
            content.create_dataset(name, data=references, dtype=h5py.ref_dtype)
        content.create_group("a_struct")
        content["names"] = np.array([[0xDD000000, 2, 1, 1, 1, 1]], np.uint32)
        content["names"].attrs.update(MATLAB_class=np.bytes_("string"), MATLAB_object_decode=3)
    with file.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_views(read_views(file), view0=A, view1=B, view2=np.zeros((4, 1)))
    assert read_labels(file).to_dict() == {0: "ash", 1: "oak", 3: "ash"}
    with pytest.raises(ValueError, match="'names' is a MATLAB string object"):
        read_labels(file, "names")


def element(kind, content):
    """A data element of a MAT-file of level 5."""
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def matrix(name, kind, stored_as, values):
    flags, shape = struct.pack("<II", kind, 0), struct.pack("<ii", *values.shape)
    parts = element(6, flags), element(5, shape), element(1, name)
    return element(14, b"".join(parts) + element(stored_as, values.tobytes("F")))


def string_object(name):
    words = b"".join(element(1, word) for word in (name, b"MCOS", b"string"))
    handle = matrix(b"", 13, 6, np.array([[0xDD000000, 2, 1, 1, 1, 1]], "<u4").T)
    return element(14, element(6, struct.pack("<II", 17, 0)) + words + handle)


def test_matlab_doubles_stay_doubles_and_string_objects_are_refused(tmp_path):
    savemat(file := tmp_path / "data.mat", {"fold": Y})
    plain = file.read_bytes() + matrix(b"X", 6, 2, A.astype(np.uint8))  # as MATLAB saves space
    file.write_bytes(plain + string_object(b"labels") + string_object(b"note"))
    X = read_views(file)
    assert_views(X, X=A)
    assert X["X"].dtype == np.float64
    with pytest.raises(ValueError, match=r"'labels' is a MATLAB string .* cellstr\(labels\)"):
        read_labels(file)
    file.write_bytes(plain + string_object(b"ids") + string_object(b"note"))
    with pytest.raises(ValueError, match="'ids' is a MATLAB string"):
        read_views(file)
    assert_views(read_views(file, ids=False), X=A)
    savemat(file, {"X": A + 1j})
    with pytest.raises(ValueError, match="no matrix of numbers"):
        read_views(file)


def test_three_dimensions_are_views(tmp_path):
    np.save(file := tmp_path / "all.npy", [A, -A])
    assert_views(read_views(file), view0=A, view1=-A)
    savemat(tmp_path / "all.mat", {"X": np.dstack([A, -A]), "y": Y})
    assert_views(read_views(tmp_path / "all.mat"), view0=A, view1=-A)
    np.save(file, np.ones((40, 2, 3)))
    with pytest.raises(ValueError, match="40 views of 2 samples"):
        read_views(file)


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    file, table = tmp_path / "v.parquet", pd.DataFrame(A, pd.Index(IDS, name="id"), list("xyz"))
    long = table.melt(ignore_index=False).reset_index()
    for stored, options in [
        (table, {}),
        (table.rename_axis(None), {}),
        (table.reset_index(), {}),
        (table.reset_index().set_axis([7, 3, 1, 5]), {}),
        (table.reset_index().iloc[:, [1, 2, 3, 0]], {"ids": "id"}),
        (table.T, {"samples": "columns"}),
        (table.assign(kind=Y), {"drop": "kind"}),
        (long, {}),
        (long.set_axis(list("abc"), axis=1), {"long": list("abc")}),
    ]:
        stored.to_parquet(file)
        pd.testing.assert_frame_equal(read_views(file, **options).to_frame("v"), table)
    table.assign(kind=pd.Categorical(["u", "v", None, "u"])).to_parquet(file)
    assert read_labels(file, "kind").to_dict() == {"007": "u", "b": "v", "d": "u"}
    view = read_views(file, missing="0").to_frame("v")
    assert view["kind"].dtype == "category" and view["x"].isna().tolist() == [1, 0, 0, 0]
    table.assign(dose=["1", "2", "3", "four"]).to_parquet(file)
    with pytest.raises(ValueError, match="v.parquet: .*'dose'.*'four'"):
        read_views(file)
    table.astype(np.float32).to_parquet(file, index=False)
    with pytest.raises(ValueError, match="holds measurements.*ids=False"):
        read_views(file)
    assert read_views(file, ids=False)["v"].dtype == np.float32


@pytest.mark.parametrize(
    ("index", "first", "ids"),
    [
        ([1007, 1003, 1010], {"age": [61, 45, 70]}, ["1007", "1003", "1010"]),
        (range(1, 4), {"age": [61, 45, 70]}, ["1", "2", "3"]),
        ([1007, 1003, 1010], {"sex": list("fmf")}, ["1007", "1003", "1010"]),
        ([9, 2, 4], {"tube_no": [61, 45, 70]}, ["61", "45", "70"]),
        ([9, 2, 4], {"name": list("abc")}, ["a", "b", "c"]),
        ([2, 0, 1], {"code": [61, 45, 70]}, ["61", "45", "70"]),
    ],
)
def test_the_integer_index_of_a_parquet_file(index, first, ids, tmp_path):
    pytest.importorskip("pyarrow")
    pd.DataFrame({**first, "x": [1.5, 2, 3]}, index).to_parquet(file := tmp_path / "v.parquet")
    assert read_views(file).ids.tolist() == ids


def test_pyarrow_types_in_a_parquet_file(tmp_path):
    pytest.importorskip("pyarrow")
    columns = {"n": [1, None, -9], "x": [1.5, 2, None], "sex": ["f", None, "m"]}
    table = pd.DataFrame({"id": [7, 3, 5], **columns, "ill": [True, None, False]})
    table.to_parquet(plain := tmp_path / "plain.parquet")
    for backend in ("pyarrow", "numpy_nullable"):
        typed = table.convert_dtypes(dtype_backend=backend).set_index("id")
        typed.to_parquet(file := tmp_path / "typed.parquet")
        found, expected = (read_views({"v": x}, missing="-9").to_frame("v") for x in (file, plain))
        assert found.to_csv(float_format="%g") == expected.to_csv(float_format="%g")
        assert read_labels(file, "n", missing="-9").to_dict() == {"7": 1}


@pytest.mark.parametrize(("suffix", "writer"), [("sav", "sav"), ("dta", "dta"), ("xpt", "xport")])
def test_files_of_statistical_packages(suffix, writer, tmp_path):
    write = getattr(pytest.importorskip("pyreadstat"), f"write_{writer}")
    table = pd.DataFrame({"SEQN": [7.0, 3, 5], "dose": [0, 1.5, np.nan], "arm": ["a", "", "b"]})
    write(table, str(file := tmp_path / f"v.{suffix}"))
    assert read_views(file).to_frame(
        "v"
    ).to_csv() == "id,dose,arm\n7,0.0,a\n3,1.5,\n5,,b\n".replace("\n", os.linesep)
    assert read_labels(file, "arm").to_dict() == {"7": "a", "5": "b"}
    if suffix != "xpt":
        table = pd.DataFrame({"id": list("abc"), "sex": [1, 2, 1], "age": [61, 999, 45]})
        labels = {"sex": {1: "f", 2: "m"}, "age": {999: "refused"}}
        write(table, str(file), variable_value_labels=labels)
        with pytest.raises(ValueError, match="'age'.*holds numbers, but also 'refused'"):
            read_views(file)
        found = read_views(file, missing="refused").to_frame("v")
        assert found["sex"].tolist() == list("fmf")
        np.testing.assert_array_equal(found["age"].astype(float), [61, np.nan, 45])


def test_a_10x_hdf5_file(tmp_path):
    h5py = pytest.importorskip("h5py")

    def store(group, values, **names):
        counts = csr_matrix(values.astype(int))
        group["data"], group["shape"] = counts.data, values.shape[::-1]
        group["indices"], group["indptr"] = np.int64(counts.indices), np.int64(counts.indptr)
        for name, words in {"barcodes": IDS, **names}.items():
            group[name.replace("__", "/")] = np.array(list(words), "S")

    with h5py.File(file := tmp_path / "cells.h5", "w") as content:
        names = {"features__id": "123", "features__name": "xyz", "features__feature_type": "gag"}
        store(content.create_group("matrix"), A, **names)
    X = read_views(file)
    assert_views(X, g=A[:, [0, 2]], a=A[:, [1]])
    assert X.ids.tolist() == IDS.tolist() and X["g"].indices.dtype == np.int32
    with h5py.File(file, "w") as content:
        store(content.create_group("hg19"), A[:, :2], genes="12", gene_names="xy")
        store(content.create_group("mm10"), A[:, 2:], genes="3", gene_names="z")
    assert_views(read_views(file), cells=A)
    assert read_views(file).to_frame("cells").columns.tolist() == list("xyz")


def test_a_10x_folder(tmp_path):
    mmwrite(counts := io.BytesIO(), csr_matrix(A.T.astype(int)))
    features = "E1\tTP53\tGene Expression\nE2\tCD3\tAntibody Capture\nE3\t\tGene Expression\n"
    files = {"matrix.mtx": counts.getvalue(), "barcodes.tsv": "\n".join(IDS).encode()}
    for name, content in (files | {"features.tsv": features.encode()}).items():
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content))
    X = read_views(tmp_path)
    assert_views(X, **{"Gene Expression": A[:, [0, 2]], "Antibody Capture": A[:, [1]]})
    assert X.to_frame("Gene Expression").columns.tolist() == ["TP53", "E3"]
    assert X.ids.tolist() == IDS.tolist() and issparse(X["Gene Expression"])
    assert_views(read_views({"adt": tmp_path}, variables="Antibody Capture"), adt=A[:, [1]])
    for name, content in (files | {"genes.tsv": b"E1\ta\nE2\ta\nE3\tb\n"}).items():
        (tmp_path / f"GSM1_{name}").write_bytes(content)
    assert_views(read_views({"rna": tmp_path / "GSM1_matrix.mtx"}), rna=A)
    with pytest.raises(ValueError, match="folder with 2 Matrix Market files"):
        read_views(tmp_path)
    (tmp_path / "GSM1_barcodes.tsv").write_text("one\n")
    with pytest.raises(ValueError, match="3 features and 1 barcodes"):
        read_views(tmp_path / "GSM1_matrix.mtx")


@pytest.mark.filterwarnings("ignore")
def test_anndata(tmp_path):
    anndata = pytest.importorskip("anndata")
    with pd.option_context("future.infer_string", False):
        obs = pd.DataFrame({"kind": Y}, pd.Index(IDS, object))
        data = anndata.AnnData(csr_matrix(A), obs, layers={"counts": 2 * A}, obsm={"adt": B})
        data.write_h5ad(file := tmp_path / "rna.h5ad")
    for source in ({"rna": data}, file):
        assert_views(read_views(source), rna=A)
        assert_views(read_views(source, variables=["counts", "adt"]), counts=2 * A, adt=B)
    assert read_labels(file, "kind").to_dict() == dict(zip(IDS, Y, strict=True))
    with pytest.raises(ValueError, match="no matrix 'raw', only 'X', 'counts', 'adt'"):
        read_views(file, variables="raw")
    data.obs["tube"], data.raw = [7, 5, 3, 1], data
    for source in (data, data[:, :2]):
        assert_views(read_views(source, variables="raw"), raw=A)
    assert_views(read_views({"rna": data.raw}), rna=A)
    assert read_views(data, ids="tube").ids.tolist() == list("7531")
    assert read_labels(data, "kind", ids="tube").to_dict() == dict(zip("7531", Y, strict=True))
    assert not read_views(data, ids=False).has_ids
    assert read_labels(data, "kind", ids=False).to_dict() == dict(enumerate(Y))
    for ids, message in [("kind", "repeats the ids"), ("vial", "no column 'vial' of ids")]:
        with pytest.raises(ValueError, match=message):
            read_views(data, ids=ids)


@pytest.mark.parametrize(
    ("content", "read", "options", "message"),
    [
        ({"X": cells(A, B), "Z": cells(A, B)}, read_views, {}, "cell arrays 'X', 'Z'"),
        ({"X": cells(A, B[:3])}, read_views, {}, "view0 is 4 by 3, view1 is 3 by 2"),
        ({"X": A, "ids": [1, 2]}, read_views, {}, "there are 2 ids"),
        ({"y": Y}, read_views, {}, "no matrix of numbers"),
        ({"X": A}, read_views, {"variables": "Z"}, "no matrix 'Z'"),
        ({"X": A}, read_views, {"ids": "names"}, "no vector 'names' of ids"),
        ({"u": Y, "v": Y}, read_labels, {}, "Say which of 'u', 'v'"),
        ({"X": A}, read_labels, {"column": "X"}, "no vector 'X'"),
        ({"X": A, "y": A}, read_labels, {}, "no vector 'y'; that variable has the shape"),
        ({"y": Y, "ids": [1, 2]}, read_labels, {}, "2 ids, but 4 labels"),
    ],
)
def test_doubtful_archives(content, read, options, message, tmp_path):
    savemat(file := tmp_path / "data.mat", content)
    with pytest.raises(ValueError, match=f"data.mat: .*{message}"):
        read(file, **options)


def test_two_files_with_the_same_view(tmp_path):
    for name in "uv":
        np.savez(tmp_path / name, a=A, b=B)
    with pytest.raises(ValueError, match="both hold a view 'a'"):
        read_views([tmp_path / "u.npz", tmp_path / "v.npz"])


@pytest.mark.parametrize(
    "suffix", ["npz", "mat", "h5mu", "h5ad", "parquet", "mtx", "h5", "sav", "dta", "sas7bdat"]
)
@pytest.mark.parametrize("content", [b"", b"id,a\n" * 60])
@pytest.mark.filterwarnings("ignore:overflow")
def test_damaged_archives(suffix, content, tmp_path):
    pytest.importorskip(
        {
            "h5mu": "mudata",
            "h5ad": "anndata",
            "parquet": "pyarrow",
            "h5": "h5py",
            "sav": "pyreadstat",
        }.get(suffix, "io")
    )
    (file := tmp_path / f"data.{suffix}").write_bytes(content)
    with pytest.raises(ValueError, match=f"data.{suffix}: It is damaged"):
        read_views(file)


def test_python_objects_are_not_loaded(tmp_path):
    np.savez(file := tmp_path / "data.npz", a=A, y=Y.astype(object))
    with pytest.raises(ValueError, match="holds Python objects"):
        read_views(file)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "mudata", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[io\]"'):
        read_views("data.h5mu")


@pytest.mark.filterwarnings("ignore")
def test_mudata(tmp_path):
    mudata, anndata = pytest.importorskip("mudata"), pytest.importorskip("anndata")

    def modality(values, ids, kinds, prefix):
        obs = pd.DataFrame({"kind": pd.Categorical(kinds, pd.Index(["x", "z"], object))})
        names = pd.Index([f"{prefix}{i}" for i in range(values.shape[1])], object)
        return anndata.AnnData(
            values, obs.set_axis(pd.Index(ids, object)), pd.DataFrame(index=names)
        )

    with pd.option_context("future.infer_string", False):
        rna = modality(A, IDS, list("xzxz"), "g")
        data = mudata.MuData(
            {"rna": rna, "atac": modality(csr_matrix(B[:2]), ["new", "b"], list("xz"), "p")}
        )
        data.write(file := tmp_path / "data.h5mu")
    for source in (data, file):
        X = read_views(source)
        assert X.ids.tolist() == [*IDS, "new"] and issparse(X["atac"])
        assert X.to_frame("atac").dropna().T.to_dict("list") == {"b": [2, 0], "new": [0, 1]}
        assert X.to_frame("rna").columns.tolist() == ["g0", "g1", "g2"]
        assert X.align(read_labels(source, "kind")).tolist() == list("xzxzx")
    with pytest.raises(ValueError, match="no modality 'dna'"):
        read_views(data, variables="dna")
    with pytest.raises(ValueError, match="Say which of"):
        read_labels(data)
    data.mod["rna"].obs["kind"] = "x"
    with pytest.raises(ValueError, match="disagree on the labels of samples 'b'"):
        read_labels(data, "kind")
    data.mod["rna"].X = None
    with pytest.raises(ValueError, match="'rna' has no X"):
        read_views(data)


def test_public_archives(data_dir):
    assert read_views(data_dir / "Reuters-1200.mat").observed.shape == (1200, 5)
    tumours = read_views(data_dir / "breast_tcga.npz")
    assert tumours.observed.sum(axis=0).tolist() == [220, 220, 150]
    pytest.importorskip("h5py")
    file = data_dir / "USPS_vs_MNIST.mat"
    assert read_views(file, variables="Xs").shape == (len(read_labels(file, "Ys")), 256)
