"""Formats that say by their own marks how they are laid out. In the texts, | is a tab."""

import numpy as np
import pandas as pd
import pytest

from mvda import read_labels, read_views

TABLE = pd.DataFrame(
    {"GA": [1.5, 2.5, 3.5], "GB": [4, np.nan, 6]}, index=pd.Index(["S1", "S2", "S3"], name="id")
)
GEO = """!Series_title|"A "quoted" study, with commas"
!Series_sample_id|"S1 S2 S3 "

!Sample_title|"a"|"b"|"c"
!Sample_characteristics_ch1|"disease: ill"|"age: 40"|"disease: well"
!Sample_characteristics_ch1|"age: 61"|""|"age: 35"
!series_matrix_table_begin
"ID_REF"|"S1"|"S2"|"S3"
"GA"|1.5|2.5|3.5
"GB"|4|null|6
!series_matrix_table_end
"""
CHANNELS = """!Sample_status|Public|Public
!Sample_characteristics_ch1|type: skin|type: pool
!Sample_characteristics_ch1|drug: a|drug: a
!Sample_characteristics_ch1|drug: b|
!Sample_characteristics_ch2|type: pool|type: lung
!Sample_characteristics_ch2|status: mild|status: severe
!series_matrix_table_begin
ID_REF|S1|S2
!series_matrix_table_end
"""
GCT = """#1.3
2|3|2|1
id|symbol|is_landmark|S1|S2|S3
kind|na|na|u|v|u
GA|a|1|1.5|2.5|3.5
GB|b|0|4||6
"""
CLINICAL = """#Patient|Sample|First|Second
#Who|Which|One, or so|Two
#STRING|STRING|NUMBER|NUMBER
#1|1|1|1
PATIENT_ID|SAMPLE_ID|GA|GB
P1|S1|1.5|4
P1|S2|2.5|[Not Available]
P2|S3|3.5|6
"""
LONG = "sample,feature,value\nS1,GA,1.5\nS2,GA,2.5\nS1,GB,4\nS3,GB,6\nS3,GA,3.5\n"
FILES = {
    "cBioPortal": "Hugo_Symbol|Entrez_Gene_Id|S1|S2|S3\nGA|9|1.5|2.5|3.5\nGB||4|NA|6\n",
    "cBioPortal, without a symbol": (
        "Hugo_Symbol|Entrez_Gene_Id|Cytoband|S1|S2|S3\n|GA|1p|1.5|2.5|3.5\nGB|7|2q|4|NA|6\n"
    ),
    "cBioPortal, proteins": "Composite.Element.REF|S1|S2|S3\nGA|1.5|2.5|3.5\nGB|4|NA|6\n",
    "cBioPortal, any assay": (
        "ENTITY_STABLE_ID|NAME|URL|S1|S2|S3\nGA|a|u|1.5|2.5|3.5\nGB|b|v|4|NA|6\n"
    ),
    "cBioPortal, clinical": CLINICAL,
    "QIIME 2": (
        "# a comment\nsample-id|GA|GB\n#q2:types|numeric|numeric\n#q2:missing||INSDC:missing\n"
        "S1|1.5|4\n#S9|9|9\nS2|2.5|not collected\nS3|3.5|6\n"
    ),
    "QIIME 1": "#SampleID|GA|GB\n#About the study\nS1|1.5|4\nS2|2.5\nS3|3.5|6\n",
    "BIOM": "# From biom\n#OTU ID|S1|S2|S3|taxonomy\nGA|1.5|2.5|3.5|k; p\nGB|4||6|k\n",
    "featureCounts": (
        '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf"\n'
        "Geneid|Chr|Start|End|Strand|Length|gene_name|S1|S2|S3\n"
        "GA|1;1;1|5;7;9|6;8;10|+;+;+|6|a|1.5|2.5|3.5\nGB|X|8|99|-|92|b|4||6\n"
    ),
    "featureCounts, with a long command": (
        "# Command:" + '"a.bam" ' * 20_000 + "\nGeneid|Length|S1|S2|S3\nGA|6|1.5|2.5|3.5\nGB|9|4||6"
    ),
    "cBioPortal, signatures": (
        "ENTITY_STABLE_ID|confidenceStatement|S1|S2|S3\nGA||1.5|2.5|3.5\nGB||4|NA|6\n"
    ),
    "GCT with its code for a gap": GCT.replace("4||6", "4|-666|6"),
    "GEO": GEO,
    "GCT 1.2": "#1.2|||\n2|3||\nName|Description|S1|S2|S3\nGA|na|1.5|2.5|3.5\nGB|7|4||6\n",
    "GCT 1.3": GCT,
    "long": LONG,
    "long, from R": '"","gene","sample_id","count"\n'
    + "".join(
        f'"{i}",{b},{a},{c}\n' for i, (a, b, c) in enumerate(x.split(",") for x in LONG.split()[1:])
    ),
    "write.table": '"GA" "GB"\n"S1" 1.5 4\n"S2" 2.5 NA\n"S3" 3.5 6\n',
    "comments as wide as the table": "#a|b|c\nid|GA|GB\nS1|1.5|4\nS2|2.5|\nS3|3.5|6\n",
}


@pytest.fixture
def tabbed(write):
    return lambda text: write(text.replace("|", "\t"), "view.txt")


def frame(file, **options):
    return read_views(file, **options).to_frame("view")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", FILES)
def test_a_format_needs_no_option(name, line_end, tabbed):
    pd.testing.assert_frame_equal(frame(tabbed(FILES[name].replace("\n", line_end))), TABLE)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (FILES["cBioPortal"], {"samples": "columns", "drop": "Entrez_Gene_Id"}),
        (FILES["GCT 1.2"], {"samples": "columns", "drop": "Description", "skip_rows": 2}),
        (CLINICAL, {"skip_rows": 4, "ids": "SAMPLE_ID", "drop": 0, "missing": "[Not Available]"}),
        (LONG.replace("sample,feature,value", "a,b,c"), {"long": ("a", "b", "c")}),
        ('"id" "GA" "GB"\n"1" "S1" 1.5 4\n"2" "S2" 2.5 NA\n"3" "S3" 3.5 6\n', {"ids": "id"}),
    ],
)
def test_options_still_apply(text, options, tabbed):
    pd.testing.assert_frame_equal(frame(tabbed(text), **options), TABLE)


@pytest.mark.parametrize(
    ("text", "column", "options", "expected"),
    [
        (GEO, "disease", {}, {"S1": "ill", "S3": "well"}),
        (GEO, "age", {}, {"S1": 61, "S2": 40, "S3": 35}),
        (GEO, "title", {}, {"S1": "a", "S2": "b", "S3": "c"}),
        (GCT, "kind", {}, {"S1": "u", "S2": "v", "S3": "u"}),
        (GCT.replace("|v|", "|-666|"), "kind", {}, {"S1": "u", "S3": "u"}),
        (CHANNELS, "status", {}, {"S1": "mild", "S2": "severe"}),
        (CHANNELS, "Sample_status", {}, {"S1": "Public", "S2": "Public"}),
        (CHANNELS, "drug", {}, {"S1": "a; b", "S2": "a"}),
        (CHANNELS, "type:ch2", {}, {"S1": "pool", "S2": "lung"}),
        (CLINICAL, "GB", {}, {"S1": 4, "S3": 6}),
        (CLINICAL, "PATIENT_ID", {}, {"S1": "P1", "S2": "P1", "S3": "P2"}),
        (FILES["QIIME 2"], "GB", {}, {"S1": 4, "S3": 6}),
        (LONG, "GB", {"long": ["sample", "feature", "value"]}, {"S1": 4, "S3": 6}),
        ("a,b,c,y\nS1,GA,1,u\nS1,GB,2,u\n", "y", {"long": ["a", "b", "c"]}, {"S1": "u"}),
    ],
)
def test_labels(text, column, options, expected, tabbed):
    assert read_labels(tabbed(text), column, **options).to_dict() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GEO[:-30], "cut off"),
        (GCT.replace("GB|b|0|4||6\n", ""), "declares 2 rows, but has 1"),
        (GCT.replace("2|3|2|1", "2|4|2|1"), "declares 4 samples, but the header has 3"),
        (LONG + "S1,GA,7\n", "Sample 'S1' has several values for 'GA': '1.5', '7'"),
        (LONG.replace("2.5", "high"), "'high' in feature 'GA' of sample 'S2' is not a number"),
        (LONG.replace("value", "level"), "repeats the ids.*long="),
        ("Hugo_Symbol|Tumor_Sample_Barcode\nGA|S1\n", "lists mutations"),
        ("Hugo_Symbol|S1|S2\n|ill|well\nGA|1|2\n", "Line 2 has words and no name"),
    ],
)
def test_a_damaged_format_is_refused(text, message, tabbed):
    with pytest.raises(ValueError, match=f"view.txt: .*{message}"):
        read_views(tabbed(text))


def test_channels_that_differ_must_be_chosen(tabbed):
    with pytest.raises(ValueError, match="channels differ in 'type'.*column='type:ch2'"):
        read_labels(tabbed(CHANNELS), "type")


def test_a_row_that_starts_with_a_hash_may_be_a_comment(tabbed):
    text = "sample-id|GA\nS1|1\n#S9|9\nS2|2\n"
    with pytest.warns(UserWarning, match=r"without 1 row \('#S9'\)"):
        assert frame(tabbed(text)).index.tolist() == ["S1", "S2"]
    assert len(frame(tabbed(text), ids=True)) == 3
    assert len(frame(tabbed(text.replace("\nS", "\n#")))) == 3


def test_blank_and_repeated_names_of_features(tabbed):
    table = TABLE.assign(c=7.0, d=8.0).set_axis(["GA", "", "GA", ""], axis=1)
    expected = table.rename(columns={"": "unnamed"})
    pd.testing.assert_frame_equal(frame(tabbed(table.to_csv())), expected)
    pd.testing.assert_frame_equal(frame(tabbed(table.T.to_csv()), samples="columns"), expected)


def test_declared_categories_stay_so_and_barcodes_are_left_out(tabbed):
    rows = "".join(f"S{i}|ACG{i}|{i % 2}|{i}\n" for i in range(12))
    file = tabbed(f"id|barcode|plate|day\n#q2:types|categorical|categorical|numeric\n{rows}")
    with pytest.warns(UserWarning, match="'barcode' differ in nearly every row"):
        table = frame(file)
    assert table.dtypes.astype(str).to_dict() == {"plate": "category", "day": "float64"}
