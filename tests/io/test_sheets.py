"""Sheets as people keep them."""

import numpy as np
import pandas as pd
import pytest

from mvda import read_labels, read_views
from mvda.messages import Note


def frame(file, **options):
    return read_views(file, **options).to_frame("view")


def column(cells, sep="\t"):
    return f"id{sep}a\n" + "".join(f"s{i}{sep}{x}\n" for i, x in enumerate(cells.split("|")))


def advice(call):
    """The options that the error of a call names, in order."""
    with pytest.raises(ValueError) as caught:
        call()
    options = []
    Note.of(caught.value).worded(lambda option: options.append({option.name: option.value}))
    return options


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1,234.5|12,000|980", [1234.5, 12000, 980]),
        ("1.234,5|12.000|980", [1234.5, 12000, 980]),
        ("1,234,567|12,000", [1234567, 12000]),
        ("1.234.567|12.000", [1234567, 12000]),
        ("1\xa0234,5|12 000|1'234", [1234.5, 12000, 1234]),
        ("$1,234|-$5|$-2|7", [1234, -5, -2, 7]),
        ("1.234,50 €|3 €", [1234.5, 3]),
        ("EUR 12,50|3 EUR", [12.5, 3]),
        ("12%|50.5 %", [0.12, 0.505]),
    ],
)
def test_separators_and_currencies(cells, expected, write):
    file = write(column(cells))
    np.testing.assert_allclose(frame(file)["a"], expected)
    np.testing.assert_allclose(read_labels(file), expected)


def test_one_column_settles_the_mark_of_another(write, tmp_path):
    for sep in ";\t":
        with pytest.raises(ValueError, match="decimals or thousands"):
            read_views(write("id;a;b\ns1;12,000;1e-3\n".replace(";", sep)))
    assert frame(write('id,a,b\ns1,"12,000",0.5\n'))["a"].tolist() == [12000]
    assert frame(write("id;a;b\ns1;12.000;0,5\n"))["a"].tolist() == [12000]
    assert frame(write("id;a;b\ns1;12.000;0,12345678901234567\n"))["a"].tolist() == [12000]
    assert frame(write("id\tsites\ta\ns1\t1,2\t0.5\ns2\tx\t1\n"), text="sites")["a"].iloc[0] == 0.5
    pytest.importorskip("openpyxl")
    pd.DataFrame({"a": [1.234, "3,5"]}, ["s1", "s2"]).to_excel(file := tmp_path / "view.xlsx")
    with pytest.raises(ValueError, match="mixes points and commas"):
        read_views(file)
    assert frame(file, decimal=",")["a"].tolist() == [1.234, 3.5]


@pytest.mark.parametrize(
    ("cells", "sep"), [("1,250|7", "\t"), ("1.250|7", ";"), ("1.250 €|7", ",")]
)
def test_decimals_or_thousands_must_be_told(cells, sep, write):
    file = write(column(cells, sep))
    found = [frame(file, **option)["a"].iloc[0] for option in advice(lambda: frame(file))]
    assert found == [1.25, 1250]


@pytest.mark.parametrize("text", [column("0.125|1,250"), "id\tb\ta\ns0\t0,5\t7\ns1\t2\t1.250\n"])
def test_a_slip_of_the_mark_is_not_taken_for_thousands(text, write):
    (option,) = advice(lambda: frame(write(text)))
    assert frame(write(text), **option)["a"].iloc[1] == 1250


@pytest.mark.parametrize("cells", ["$5|7 €", "12%|15"])
def test_mixed_units_are_refused(cells, write):
    with pytest.raises(ValueError, match="mixes units"):
        read_views(write(column(cells)))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("<0.5|2|>8|≤ 1|", [0.25, 2, 8, 0.5, np.nan]),
        ("<LOD|2|BLQ|below LOQ|>ULOQ|3", [0, 2, 0, 0, 3, 3]),
        ("<LOD|-2|<-3|1", [-3, -2, -3, 1]),
        ("<LOD|<LOD", [0, 0]),
        ("<0,5|<0,5", [0.25, 0.25]),
    ],
)
def test_values_beyond_a_limit(cells, expected, write):
    table = pd.DataFrame({"a": cells.split("|"), "b": 1}).add_prefix("s", axis=0)
    for stored, samples in [(table, "rows"), (table.T, "columns")]:
        with pytest.warns(UserWarning, match="beyond a limit"):
            found = frame(write(stored.to_csv(sep="\t")), samples=samples)
        np.testing.assert_array_equal(found["a"], expected)


@pytest.mark.parametrize("cells", ["<50|>=50|<50", "<50|50-60|>60", "≥50|≥50"])
def test_bands_are_categories(cells, write):
    file = write(column(cells))
    assert frame(file)["a"].tolist() == read_labels(file).tolist() == cells.split("|")


def test_limits_do_not_make_categories_of_measurements(write):
    with pytest.raises(ValueError, match="'ND' .* is not a number"):
        read_views(write(column("<LOD|ND|<LOD|5|7")))
    with pytest.warns(UserWarning, match="beyond a limit"):
        assert frame(write("ENTITY_STABLE_ID,s1,s2\na,<0.1,>8\n"))["a"].tolist() == [0.05, 8]


def test_a_subtotal_far_from_the_end_is_refused(write):
    with pytest.raises(ValueError, match="Line 3, 'Subtotal', looks like a summary"):
        read_views(write(column("|".join("1" * 20)).replace("s1\t", "Subtotal\t")))


def test_a_limit_can_be_a_gap_and_is_no_label(write):
    file = write(column("<LOD|1.5|2.5"))
    assert frame(file, missing="<LOD", drop_empty=True)["a"].tolist() == [1.5, 2.5]
    with pytest.raises(ValueError, match="'<LOD' .* is not a number"):
        read_labels(file)


@pytest.mark.parametrize(
    "text",
    [
        "age,id\n61,s1\n45,s2\n70,s3\n",
        ",patient,age\n1,s1,61\n2,s2,45\n3,s3,70\n",
        "sex,record_id,age\nf,s1,61\nm,s2,45\nf,s3,70\n",
        "dose,Sample ID,age\nmg,,years\n0.5,s1,61\n1,s2,45\n2,s3,70\nTotal,,176\n",
    ],
)
@pytest.mark.filterwarnings("ignore:.*without 2 rows")
def test_ids_need_not_be_first(text, write):
    expected = {"s1": 61, "s2": 45, "s3": 70}
    assert frame(write(text))["age"].to_dict() == expected
    assert read_labels(write(text), "age").to_dict() == expected


@pytest.mark.parametrize(
    "text",
    [
        "name,patient,a\nx,s1,1\ny,s2,2\n",
        "row,patient,a\n1,s1,1\n2,s2,2\n",
        "code,sample,a\n17,blood,1\n12,blood,2\n",
        "a,patient,sample\n0.5,p1,s1\n1.5,p2,s2\n",
    ],
)
def test_two_columns_that_could_be_the_ids_are_refused(text, write):
    assert advice(lambda: frame(write(text)))[1] == {"ids": True}


@pytest.mark.parametrize("units", [",mg,-", "Unit,mg/dL,", "(text),10^9/L,%"])
def test_a_row_of_units_is_left_out(units, write):
    with pytest.warns(UserWarning, match="the units in line 2"):
        table = frame(write(f"id,a,b\n{units}\ns1,1,2\ns2,3,4\n"))
    assert table.to_dict("list") == {"a": [1, 3], "b": [2, 4]}


@pytest.mark.parametrize("summaries", [["Total"], ["Mean", "SD"], ["Median", "Min", "Max"]])
def test_summaries_are_not_taken_for_samples(summaries, write):
    table = pd.DataFrame(1.5, ["s1", "s2", *summaries], ["a", "b"])
    for text, samples in [(table.to_csv(), "rows"), (table.T.to_csv(), "columns")]:
        with pytest.warns(UserWarning, match=f"without .*'{summaries[0]}'"):
            assert frame(write(text), samples=samples).index.tolist() == ["s1", "s2"]
        assert len(frame(write(text), samples=samples, ids=True)) == len(table)
    assert len(frame(write("state,a\nND,1\nSD,2\n"))) == 2


def test_a_feature_called_total_is_left_out_only_if_it_is_the_sum(write):
    text = "lipid,s1,s2\nHDL,1,2\nLDL,3,4\nTotal,4,6\n"
    with pytest.warns(UserWarning, match="'Total'"):
        assert frame(write(text), samples="columns").shape == (2, 2)
    file = write(text.replace("4,6", "5,7"))
    (keep,) = advice(lambda: frame(file, samples="columns"))
    assert frame(file, samples="columns", **keep).shape == (2, 3)
    assert frame(file, samples="columns", drop="Total").shape == (2, 2)
    assert frame(write("gene,s1\nTP53,1\nMAX,2\n"), samples="columns").shape == (1, 2)


def test_the_error_for_annotations_names_drop(write):
    file = write("probe,pathway,Length,s1,s2\nGA,x,900,1,2\nGB,y,70,3,4\n")
    drop, _ = advice(lambda: frame(file, samples="columns"))
    assert frame(file, samples="columns", **drop).to_dict("list") == {"GA": [1, 2], "GB": [3, 4]}
    file = write("id,a,note\ns1,1,redo\ns2,2,0.5\n")
    assert frame(file, **advice(lambda: frame(file))[-1]).shape == (2, 1)
    file = write("item,s1,s2,s3\nsex,f,m,f\nward,a,b,b\nage,,40,50\n")
    assert frame(file, samples="columns").shape == (3, 3)


def test_the_advice_on_redcap_works(write):
    file = write("record_id,redcap_event_name,crp\n1,base,5\n1,week_4,3\n2,base,7\n")
    with pytest.raises(ValueError, match="REDCap.*Export one event"):
        read_labels(file, "crp")
    ((sample, event, _),) = advice(lambda: frame(file))[0].values()
    table = frame(file, long=(sample, event, "crp"))
    assert table.fillna(0).to_dict("list") == {"base": [5, 7], "week_4": [3, 0]}


@pytest.mark.parametrize("mark", "-.")
def test_the_advice_on_tcga_barcodes_works(mark, write):
    barcodes = ["0001-11A-01R", "0001-01A-11R", "0001-01B-04R", "0002-01", "0003-11A", "0002-06A"]
    rows = "".join(f"TCGA-ZZ-{x},{i}\n".replace("-", mark) for i, x in enumerate(barcodes))
    files = [write("id,a\n" + rows), write("id,age\nTCGA-ZZ-0002,61\nTCGA-ZZ-0001,48\n", "c.csv")]
    (option,) = advice(lambda: read_views(files))
    assert advice(lambda: read_views(files, id_pattern=r"TCGA.{8}")) == [option]
    with pytest.warns(UserWarning, match="leaves out 4 samples"):
        X = read_views(files, **option)
    expected = {"TCGA-ZZ-0001": 1, "TCGA-ZZ-0002": 3}
    assert X.to_frame("view")["a"].to_dict() == expected and X.observed.all()
    assert read_labels(files[0], **option).to_dict() == expected
