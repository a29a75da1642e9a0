import gzip
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import arrays

from mvda import read_labels, read_views
from mvda.io._cells import guarded, tidy

TABLE = pd.DataFrame(
    {"TP53": [1.5, -2.25, 1234.5, 0.125], "gène": [10, np.nan, 30, 40], "c": [0.5, 1, 2, np.nan]},
    index=pd.Index(["007", "1e5", "NA", "Zoë"], name="id"),
)
CLEAN = TABLE.to_csv(lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)
LABELS = "id,kind\n007,a\n1e5,b\nNA,a\n"


def frame(source, **options):
    X = read_views(source, **options)
    return X.to_frame(X.names[0])


SPELLINGS = {
    "clean": CLEAN,
    "tabs": TABLE.to_csv(sep="\t"),
    "bars": TABLE.to_csv(sep="|"),
    "semicolons": TABLE.to_csv(sep=";"),
    "decimal commas": TABLE.to_csv(sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(decimal=","),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "quoted": TABLE.to_csv(quoting=1),
    "NA": TABLE.to_csv(na_rep="NA"),
    "#N/A": TABLE.to_csv(na_rep="#N/A"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Site B export\n\n" + CLEAN,
    "title one cell short": "Site B, 2024, export\n" + CLEAN,
    "padded title": "Site B export,,,\n,,,\n" + CLEAN,
    "wide notes": "Site,B,Year,2024\n\n" + CLEAN,
    "comment": "# made, by, a, long, command\n" + CLEAN,
    "sep line": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separators": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "blank corner": CLEAN.removeprefix("id"),
    "R": TABLE.to_csv(sep="\t", index_label=False, na_rep="NA"),
    "R with spaces": TABLE.to_csv(sep=" ", index_label=False, na_rep="NA", quoting=2),
    "R with a title": "Export\n" + TABLE.to_csv(sep=";", decimal=",", index_label=False),
    "decomposed accents": CLEAN.replace("ë", "e\u0308").replace("è", "e\u0300"),
    "minus sign": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_clean_table(spelling, write):
    pd.testing.assert_frame_equal(frame(write(SPELLINGS[spelling])), TABLE)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (TABLE.T.to_csv(), {"samples": "columns"}),
        (TABLE.T.to_csv(sep="\t", index_label=False), {"samples": {"view": "columns"}}),
        (TABLE.T.to_csv() + "kind,a,b,a,b\n", {"samples": "columns", "drop": "kind"}),
        (TABLE.T.assign(note="a").to_csv(), {"samples": "columns", "drop": "note"}),
        (TABLE.assign(kind="a").to_csv(), {"drop": "kind"}),
        (TABLE.assign(kind="a").to_csv(), {"drop": np.int64(3)}),
        (TABLE.assign(kind="a").to_csv(), {"drop": [-1]}),
        (TABLE.reset_index().to_csv(), {"ids": "id"}),
        (TABLE.to_csv(na_rep="-999.0"), {"missing": "-999"}),
        (TABLE.to_csv(na_rep="n.d."), {"missing": ["n.d."]}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (TABLE.to_csv(sep=":"), {"sep": ":"}),
        ("a,b,c,d\n" + CLEAN, {"skip_rows": 1}),
    ],
)
def test_options_give_the_clean_table(text, options, write):
    pd.testing.assert_frame_equal(frame(write(text), **options), TABLE)


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 5), st.integers(1, 4)),
        elements=st.floats(allow_infinity=False),
    ),
    st.sampled_from([(",", "."), ("\t", "."), (";", ",")]),
    st.sampled_from([None, False]),
    st.sampled_from([None, False]),
    st.sampled_from(["rows", "columns"]),
)
def test_any_table_comes_back_exactly(values, marks, ids, header, samples):
    values[0, 0] = 0.5
    table = pd.DataFrame(values).add_prefix("f").add_prefix("s", axis=0)
    layout = {"index": ids is None, "header": header is None}
    if samples == "columns":
        table, layout = table.T, {"index": header is None, "header": ids is None}
    with tempfile.TemporaryDirectory() as folder:
        full, view = Path(folder, "full.npy"), Path(folder, "view.csv")
        np.save(full, np.ones((len(values), 2)))
        table.to_csv(view, sep=marks[0], decimal=marks[1], na_rep="NA", **layout)
        X = read_views(
            [full, view],
            ids={"view": ids},
            header=header,
            samples={"view": samples},
            variables="full",
            sep=marks[0],
        )
    np.testing.assert_array_equal(X["view"], values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows below"),
        (CLEAN.replace("30.0", "ten"), r"'ten' in column 'gène' of line 4 \('NA'\) is not a num"),
        (CLEAN.replace("30.0", "3_0"), "'3_0'.*not a number"),
        (CLEAN.replace("30.0", "1e999"), "infinite"),
        (CLEAN.replace("30.0", '"3,5"'), "mixes points and commas"),
        ("id\ta\ns1\t1,234\ns2\t12\n", "comma of '1,234'.*decimals or thousands"),
        ("id;a\ns1;1.234\ns2;12\n", "point of '1.234'.*decimals or thousands"),
        ("id,a\ns1,1,5\ns2,2,5\n", "Line 2 has '5' in cell 3"),
        (CLEAN[:-9], "Line 5 has 2 of the table's 4 cells"),
        (CLEAN.replace("2.0\n", "2.0,note\n"), "Line 4 has 'note' in cell 5"),
        (CLEAN.replace("NA", '"NA'), "Line 4 has a stray or unclosed quote"),
        (CLEAN.replace("NA", "007"), "repeats the ids '007', the first in lines 2, 4"),
        (CLEAN.replace("NA", ""), "Line 4 has no id"),
        (CLEAN + "Total,1,2,3\nx,1,2,3\n", "Line 6, 'Total', looks like a summary"),
        (CLEAN + CLEAN, "Line 6 looks like a second header"),
        (f"{HEADER}\nx,mg,mg,g\n{BODY}", "Line 2 has only text"),
        (BODY, "Line 1 looks like data.*header=False"),
        ("a,TRUE,FALSE\nb,FALSE,TRUE\n", "Line 1 looks like data"),
        (TABLE.to_csv(index=False), "first column holds measurements.*ids=False"),
        ("tube,id,a\nt1,s1,1\nt2,s2,2\n", "column 'id', which is not the first"),
        ("a\n1\n2\n", "only one column"),
        ("id a b\ns1  6\ns2 4 5\n", "Line 2 has 2 of the table's 3 cells"),
        (CLEAN.encode("cp1252"), "not utf-8 text.*encoding="),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(text, message, write):
    with pytest.raises(ValueError, match=f"view.csv: .*{message}"):
        read_views(write(text))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": "cols"}, "samples must be"),
        ({"header": 0}, "header must be"),
        ({"ids": 0}, "ids must be"),
        ({"sep": "::"}, "sep must be"),
        ({"skip_rows": -1}, "skip_rows must be"),
        ({"encoding": "runes"}, "no encoding 'runes'"),
        ({"encoding": "hex"}, "no encoding 'hex'"),
        ({"sep": {"rna": ","}}, "sep names 'rna'"),
        ({"drop": "kind"}, "has a column 'kind'"),
        ({"drop": [0, 1, 2]}, "None of its columns is left"),
        ({"ids": "name"}, "no column 'name' of ids"),
        ({"ids": "id", "samples": "columns"}, "ids must be in the first row"),
        ({"decimal": ","}, "does not fit decimal=','"),
    ],
)
def test_wrong_options(options, message, write):
    with pytest.raises(ValueError, match=message):
        read_views(write(CLEAN), **options)


def test_wrong_sources(write, tmp_path):
    for sources, message in [
        ([], "no file"),
        ([TABLE], "not DataFrame"),
        ([write(CLEAN), write(CLEAN, "view.tsv")], "both be the view 'view'"),
        (write("x", "old.xls"), "old.xls: .xls files cannot be read"),
        (write(gzip.compress(CLEAN.encode())[:-9], "cut.csv.gz"), "cut.csv.gz: It is damaged"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_views(sources)
    with pytest.raises(FileNotFoundError):
        read_views(tmp_path / "absent.csv")


def test_the_ways_out_work(write):
    assert frame(write("id\ta\ns1\t1,234\n"), decimal=",").iloc[0, 0] == 1.234
    assert frame(write("x,a\n1.5,1\nTotal,2\n"), ids=True).index.tolist() == ["1.5", "Total"]
    assert frame(write("x,7,3\ns1,1,2\n"), header=True).columns.tolist() == ["7", "3"]


def test_numbers_can_be_a_header(write):
    spectra = pd.DataFrame(np.ones((2, 9)), ["a", "b"], 400.5 + np.arange(9))
    assert frame(write(spectra.to_csv(index_label="leaf"))).shape == (2, 9)
    assert frame(write("0,1,2\n5,6,7\n"), ids=False).shape == (1, 3)


def test_truth_values_and_text(write):
    file = write("id,smoker,sex,age\na,TRUE,f,30\nb,FALSE,NA,40\n")
    expected = {"smoker": [1, 0], "sex": ["f", "?"], "age": [30, 40]}
    assert frame(file, text="sex").fillna("?").to_dict("list") == expected
    file = write("id,a,b\nsmoker,TRUE,FALSE\nsex,f,\nage,30,40\n")
    assert frame(file, text="sex", samples="columns").fillna("?").to_dict("list") == expected


def test_words_are_categories(write):
    text = "id,ward,age,smoker,zip\na,east,30,TRUE,01\nb, west,40.5,,1\nc,NA,50,false,01\n"
    table = frame(write(text), text="zip")
    assert table["ward"].fillna("?").tolist() == ["east", "west", "?"]
    assert table["zip"].dtype == "category" and table["zip"].tolist() == ["01", "1", "01"]
    np.testing.assert_array_equal(table["smoker"].astype(float), [1, np.nan, 0])
    turned = "\n".join(map(",".join, zip(*(x.split(",") for x in text.splitlines()), strict=True)))
    pd.testing.assert_frame_equal(frame(write(turned), text="zip", samples="columns"), table)
    with pytest.warns(UserWarning, match="Column 'ward' of .* both 'east' and 'East'"):
        read_views(write(text.replace("NA", "East")))


def test_a_column_of_different_words_has_three_ways_out(write):
    file = write("n,tube,a\n" + "".join(f"s{i},t{i},{i}\n" for i in range(12)))
    with pytest.raises(ValueError, match="'tube' has a different word.*drop=.*ids=.*text="):
        read_views(file)
    assert frame(file, drop="tube").shape == (12, 1)
    assert frame(file, ids="tube", drop="n").index[0] == "t0"
    assert frame(file, text="tube")["tube"].nunique() == 12


@pytest.mark.parametrize(
    "number",
    ["0.000000000000000000012", "0.00012345678901234567", "-15.361000", "1.234e-21", "8.5e22"],
)
def test_numbers_are_exact(number, write):
    assert frame(write(f"id,a\ns1,{number}\n")).iloc[0, 0] == float(number)


LONG = "id,a,b\n" + "".join(f"s{i},{i}.5,{i}\n\n" for i in range(150))


@pytest.mark.parametrize("spaced", [False, True])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("x,1", "Line 302 has 2 of"),
        ("x,1,2,3", "Line 302 has '3' in cell 4"),
        ("x,1,2,3\ny,1", "Line 302 has '3' in cell 4"),
        ('"x,y",1,2\nz,1', "Line 303 has 2 of"),
        ('"x,1,2\n"y,3,4', "Line 302 has a stray or unclosed quote"),
        ('"x\ny",1,2\n  \n,,\nz,one,2', "'one' in column 'a' of line 306"),
        ("x,TRUE,#NUM!", "'#NUM!' in column 'b' of line 302"),
        ('x,1,"2,5"', "mixes points and commas"),
        ("x,-inf,2", "column 'a' of line 302 .* is infinite"),
    ],
)
def test_a_fault_far_down_is_found_with_its_line(rows, message, spaced, write):
    above = LONG if spaced else LONG.replace("\n\n", "\n").replace("id,", "\n" * 150 + "id,")
    with pytest.raises(ValueError, match=message):
        read_views(write(f"{above}{rows}\nlast,1,2\n"))


def test_words_that_begin_far_down_leave_the_codes_above_as_they_are(write):
    codes = ["01"] * 3000 + ["a", "b", "c", "a"] * 1500  # pandas parses 2,048 of these rows at once
    header = "id,code" + "".join(f",x{j}" for j in range(255))
    rows = (f"s{i},{code}{',1' * 255}" for i, code in enumerate(codes))
    assert frame(write("\n".join([header, *rows])))["code"].tolist() == codes


def test_harmless_rows_far_down(write):
    table = frame(write(LONG + "x,−1,2,,\n# the end\ny,Inf,TRUE\n"), missing="Inf")
    np.testing.assert_array_equal(table[-3:], [[149.5, 149], [-1, 2], [np.nan, 1]])
    whole = "id;a\n" + "".join(f"s{i};{i}\n" for i in range(150))
    assert frame(write(whole + "x;1,5\n")).iloc[-1, 0] == 1.5


@pytest.mark.parametrize("codes", [["t3", "t1", "t2"], [1003, 1001, 1002]])
@pytest.mark.parametrize("corner", ["", "Unnamed: 0"])
def test_row_numbers_are_not_taken_for_ids(codes, corner, write):
    table = pd.DataFrame({"vial": codes, "a": [0.5, 1, 2]}, index=[4, 0, 2])
    file = write(table.to_csv(index_label=corner))
    for read in (read_views, lambda x: read_views(x, drop="vial"), lambda x: read_labels(x, "a")):
        with pytest.raises(ValueError, match="row numbers.*ids='vial'"):
            read(file)
    assert frame(file, ids="vial").to_dict() == {
        "a": dict(zip(map(str, codes), table["a"], strict=True))
    }
    assert frame(write(table[["a"]].to_csv())).index.tolist() == ["4", "0", "2"]
    assert frame(write(table.assign(vial=[61, 35, 48]).to_csv())).shape == (3, 2)
    assert read_labels(write(table.to_csv()), "vial").tolist() == codes


def test_merged_cells_keep_their_values(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["Title"], ["id", "dose", "a"], ["s1", 5, 1], ["s2", None, 2], ["s3", 7]]:
        book.active.append(row)
    for cells in ("A1:C1", "B3:B4", "B5:C5"):
        book.active.merge_cells(cells)
    book.save(file := tmp_path / "book.xlsx")
    assert frame(file).to_dict("list") == {"dose": [5, 5, 7], "a": [1, 2, 7]}
    assert read_labels(file, "dose").tolist() == [5, 5, 7]


def test_id_pattern(write):
    rna = write("id,a\nTCGA.ZZ.0001.01A,1\nTCGA.ZZ.0002.01A,2\n", "rna.csv")
    clinic = write("id,age\nTCGA-ZZ-0002,61\nTCGA-ZZ-0001,48\n", "clinic.csv")
    X = read_views([rna, clinic], id_pattern=r"(TCGA).(\w\w).(\w{4})")
    assert X.to_frame("clinic")["age"].to_dict() == {"TCGA-ZZ-0001": 48, "TCGA-ZZ-0002": 61}
    assert read_labels(rna, id_pattern=r"\d{4}").to_dict() == {"0001": 1, "0002": 2}
    for read, pattern, message in [
        (read_views, "ZZ", "makes 'ZZ' of the samples 'TCGA.ZZ.0001.01A', 'TCGA.ZZ.0002.01A'"),
        (read_labels, "ZZ", "disagree on the labels of samples 'ZZ'"),
        (read_views, "0001", "does not match 'TCGA.ZZ.0002.01A'"),
        (read_views, "(", "must be a regular expression"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(rna, id_pattern=pattern)


def test_samples_without_a_value(write):
    file = write("id,a,b\ns1,1,2\ns2,,NA\n")
    with pytest.raises(ValueError, match="Samples 's2' have no view.*drop_empty=True"):
        read_views(file)
    assert read_views(file, drop_empty=True).ids.tolist() == ["s1"]


@given(st.text("=+-@＝＋－＠;,|\t\r\n'\" a", max_size=6))
@settings(max_examples=300)
def test_no_part_of_a_guarded_cell_starts_a_formula(cell):
    for part in re.split(r"[;,|\t\r\n]", guarded(cell)):
        assert not re.match('"* *[=+@＝＋－＠-]', part)
    assert guarded(cell)[:1] not in ("\t", "\r", "\n")
    assert tidy(guarded(cell.strip())) == cell.strip()


def test_tables_are_joined_on_their_ids(write):
    rna = write(gzip.compress(CLEAN.encode()), "rna.CSV.gz")
    X = read_views([rna, write("id,p\nnew,1\n007,2\n", "protein.csv")])
    assert X.names == ("rna", "protein")
    assert X.ids.tolist() == [*TABLE.index, "new"]
    np.testing.assert_array_equal(X["protein"].ravel(), [2, np.nan, np.nan, np.nan, 1])


def test_without_ids_an_empty_row_keeps_its_place(write):
    files = {"a": write("x,y\n,\n1,2\n\n3,4\n", "a.csv"), "b": write("z\n5\n\n6\n\n", "b.csv")}
    assert read_views(files, ids=False).observed.tolist() == [[0, 1], [1, 0], [1, 1]]
    with pytest.raises(ValueError, match="a.csv has 3, .*b.csv has 1"):
        read_views(files | {"b": write("z\n5\n", "b.csv")}, ids=False)


def test_tables_that_share_no_id(write):
    other = TABLE.add_prefix("other ")
    for first, second, message in [
        (TABLE, other.add_prefix("x", axis=0), "share no id.*spelling"),
        (TABLE, other.T, r"b.csv looks transposed: pass samples=\{'b': 'columns'\}"),
        (other.T, TABLE, "a.csv looks transposed"),
        (TABLE.T, other.T, "they look transposed"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_views([write(first.to_csv(), "a.csv"), write(second.to_csv(), "b.csv")])


def test_ids_that_lost_their_zeros_are_pointed_out(write):
    with pytest.warns(UserWarning, match="such as '7' and '007'"):
        X = read_views([write(CLEAN, "a.csv"), write(CLEAN.replace("007", "7"), "b.csv")])
    assert len(X) == 5


def test_workbooks(tmp_path, write):
    openpyxl = pytest.importorskip("openpyxl")
    file = tmp_path / "book.XLSX"
    with pd.ExcelWriter(file, engine="openpyxl") as writer:
        pd.DataFrame(["Read me"]).to_excel(writer, sheet_name="Notes", index=False)
        TABLE.to_excel(writer, sheet_name="RNA", startrow=2, startcol=1)
    book = openpyxl.load_workbook(file)
    sheet = book["RNA"]
    sheet["A1"], sheet["B4"], sheet["B4"].number_format, sheet["B20"] = "Site B", 7, "000", ""
    book.save(file)
    pd.testing.assert_frame_equal(frame(file, sheet="RNA"), TABLE)
    pd.testing.assert_frame_equal(frame(file), TABLE)
    book.copy_worksheet(sheet)
    book["Notes"].append(["made by", "the lab"])
    book["Notes"].append(["year", 2024])
    book.save(file)
    for source, sheet, message in [
        (file, None, "first sheet holds no table.*'RNA Copy'.*sheet='RNA'"),
        (file, "DNA", "no sheet 'DNA'"),
        (write(CLEAN, "text.xlsx"), None, "not an Excel workbook"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_views(source, sheet=sheet)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LABELS, {}),
        ("Labels\n" + LABELS, {}),
        ("Exported,2024\nBy,lab\n\n" + LABELS, {}),
        (LABELS.replace("id,", ""), {}),
        (LABELS.replace(",", " ; ") + "x;\ny;NA\n007;a\n", {}),
        (LABELS.removeprefix("id,kind\n"), {"header": False}),
        (LABELS.replace("id,kind\n", "\ufeff"), {"header": False, "encoding": "UTF8"}),
        (LABELS + "x,?\ny,NA\n", {"missing": "?"}),
        ("id,age,kind\n007,1,a\n1e5,2,b\nNA,3,a\n", {"column": "kind"}),
        ("id,age,kind\n007,1,a\n1e5,2,b\nNA,3,a\n", {"column": -1}),
        ("gene,007,1e5,NA\nTP53,1,2,3\nkind,a,b,a\n", {"column": "kind", "samples": "columns"}),
    ],
)
def test_labels(text, options, write):
    assert read_labels(write(text), **options).to_dict() == {"007": "a", "1e5": "b", "NA": "a"}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0", "2", "", "-1"], [0, 2, -1]),
        (["6.00E+00", "1.0"], [6, 1]),
        (["1,5", "2"], [1.5, 2.0]),
        (["01", "1"], ["01", "1"]),
        (["1", "2", "3", "3b"], ["1", "2", "3", "3b"]),
        (["2.5", "2.50", "1.05"], [2.5, 2.5, 1.05]),
        (["1", "None", "'=x"], ["1", "None", "=x"]),
    ],
)
def test_the_type_of_labels(cells, expected, write):
    text = "id;y\n" + "".join(f"s{i};{cell}\n" for i, cell in enumerate(cells))
    labels = read_labels(write(text)).tolist()
    assert labels == expected and list(map(type, labels)) == list(map(type, expected))


@pytest.mark.parametrize(
    ("cells", "message", "options", "expected"),
    [
        ("1.1 1.10 1.2", "'1.1' and '1.10' are the same", {"text": True}, ["1.1", "1.10", "1.2"]),
        ("2.5 2.50 3", "text=False", {"text": False}, [2.5, 2.5, 3]),
        ("1 #DIV/0! 2", "missing='#DIV/0!'", {"missing": "#DIV/0!"}, [1, 2]),
        ("ill #WERT! well", "'#WERT!'.*line 3", {"missing": "#WERT!"}, ["ill", "well"]),
        ("0.5 n.d. 0.7", "missing='n.d.'", {"missing": "n.d."}, [0.5, 0.7]),
        ("980 1,234 12", "thousands", {"decimal": "."}, [980, 1234, 12]),
    ],
)
def test_labels_that_would_be_misread(cells, message, options, expected, write):
    file = write("id\ty\n" + "".join(f"s{i}\t{x}\n" for i, x in enumerate(cells.split())))
    with pytest.raises(ValueError, match=message):
        read_labels(file)
    assert read_labels(file, **options).tolist() == expected


def test_a_class_called_na_beside_a_code(write):
    assert read_labels(write("id,y\na,NA\nb,?\n"), missing=["", "?"]).to_dict() == {"a": "NA"}


def test_labels_without_ids_keep_their_row_numbers(write):
    labels = read_labels(write("region\nSouth Asia\n\nNA\n"), ids=False, missing=[])
    assert labels.to_dict() == {0: "South Asia", 2: "NA"}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LABELS + "007,b\n", {}, "repeats the ids '007'"),
        (LABELS.removeprefix("id,kind\n"), {}, "Line 1 looks like data"),
        ("id,kind\na,NA\n", {}, "All its labels are empty"),
        (CLEAN, {}, "Say which holds the labels"),
        (CLEAN, {"column": "kind"}, "no column 'kind'"),
        ("id,a,a\ns,1,2\n", {"column": "a"}, "several columns named 'a'"),
        (CLEAN, {"samples": "columns"}, "4 of its rows could"),
        (CLEAN, {"samples": "columns", "column": "kind"}, "no row 'kind'"),
    ],
)
def test_doubtful_labels(text, options, message, write):
    with pytest.raises(ValueError, match=message):
        read_labels(write(text), **options)


def test_labels_that_nearly_agree_are_pointed_out(write):
    with pytest.warns(UserWarning, match="both 'a' and 'A.'"):
        assert read_labels(write(LABELS + "x,A.\n")).nunique() == 3


def test_public_tables(data_dir):
    file = data_dir / "uwave/uWaveGestureLibrary_X_TRAIN"
    expected = np.loadtxt(file, delimiter=";")
    np.testing.assert_array_equal(frame(file, ids=False, header=False, drop=0), expected[:, 1:])
    np.testing.assert_array_equal(read_labels(file, 0, ids=False, header=False), expected[:, 0])
    file = data_dir / "multiple_features/mfeat-mor.csv"
    expected = np.loadtxt(file, delimiter=",", skiprows=1)
    np.testing.assert_array_equal(frame(file, ids=False, drop=-1), expected[:, :-1])
    assert frame(data_dir / "nutrimouse/gene.csv", ids=False).shape == (40, 120)
    assert read_labels(data_dir / "nutrimouse/diet.csv", ids=False).nunique() == 5
    clinic = frame(data_dir / "heart.csv")
    expected = pd.read_csv(data_dir / "heart.csv", index_col=0).rename_axis("id")
    assert (clinic.eq(expected) | clinic.isna() & expected.isna()).all(axis=None)


@pytest.mark.parametrize(
    ("column", "message"),
    [("patient", "'patient' holds the samples' ids"), (["a", "b"], "one column at a time")],
)
def test_what_cannot_be_a_column_of_labels(column, message, write):
    with pytest.raises(ValueError, match=message):
        read_labels(write("patient,a,b\nann,1,2\nbo,3,4\n"), column)
