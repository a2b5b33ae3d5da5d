import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from mesa_tima.errors import TimaError
from mesa_tima.files.tables import decoding, grid, read_table, read_table_batches, table_columns
from mesa_tima.files.tables.points import read_coordinates

CLEAN = 'zone id,name,share\n007,"Café, ""Zoë"" #5",0.25\n012,Store #2,1234.5\n013,,\n'
GERMAN = 'zone id;name;share\n007;"Café, ""Zoë"" #5";0,25\n012;Store #2;1.234,5\n013;;\n'
TABS = GERMAN.replace(";", "\t")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_clean(table):
    assert table.text(table.require("zone_id")).tolist() == ["007", "012", "013"]
    assert table.text("name").fillna("?").tolist() == ['Café, "Zoë" #5', "Store #2", "?"]
    np.testing.assert_array_equal(table.numbers("share"), [0.25, 1234.5, np.nan])


SAVED_AS = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "Windows-1252": CLEAN.encode("cp1252"),
    "Excel's UTF-16 text": TABS.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "title": "Zones, 2020\n\n" + GERMAN,
    "padded title": "Zones;;\nExported by;me;\n;;\n" + GERMAN,
    "sep line": "sep=;\n" + GERMAN,
    "comments": '# {"a": "b", "c": 1}\n# it\'s "odd\n' + CLEAN,
    "empty rows": CLEAN.replace("\n012", "\n\n  \n,,\n012") + ",,\n\n",
    "upper case": CLEAN.replace("zone id,name,share", "ZONE ID,NAME ,SHARE"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces": 'zone id, name, share\n007, "Café, ""Zoë"" #5", 0.25\n012, Store #2, 1234.5\n013, , \n',
    "thousands": CLEAN.replace("1234.5", '"1,234.5"').replace("013,,", "013,,N/A"),
    "pandas index": ",zone id,name,share\n" + "".join(f"1,{row}\n" for row in CLEAN.splitlines()[1:]),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_text_as_people_save_it(saved, way):
    path = saved(SAVED_AS[way])
    assert_clean(read_table(path))
    assert table_columns(path)[-3:] == ["zone id", "name", "share"]
    assert table_columns(path)[:-3] == (["index"] if way == "pandas index" else [])


def test_other_formats(saved, tmp_path):
    frame = pd.read_csv(saved(CLEAN), dtype={"zone id": str})
    frame.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.XLSX", "openpyxl") as book:
        pd.DataFrame({"About": ["source"], "this": ["us"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("T-Data.csv", CLEAN)
        archive.writestr("T-Table-Notes.txt", "notes")
    rows = json.loads(frame.to_json(orient="values"))
    sources = [frame, frame.set_index("zone id"), *(tmp_path / f"t.{x}" for x in ("parquet", "XLSX", "zip"))]
    sources += [
        saved(gzip.compress(CLEAN.encode()), "t.csv.gz"),
        saved(frame.to_json(orient="records"), "r.json"),
    ]
    for source in [*sources, saved(json.dumps([list(frame), *rows]), "t.json")]:
        assert_clean(read_table(source, ["zone_id", "name", "share"]))


def test_two_sheets_with_the_table_are_ambiguous(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for year in ("2019", "2020"):
            pd.DataFrame({"a": [1], "b": [2]}).to_excel(book, sheet_name=year, index=False)
    with pytest.raises(TimaError, match=r"several sheets \(2019, 2020\)"):
        read_table(tmp_path / "t.xlsx")


def test_commas_in_names_do_not_pass_for_the_separator(saved):
    table = read_table(saved("id;name;x\n" + "1;Block Group 1, Tract 2, Bronx, New York;1,5\n" * 9))
    assert table.numbers("x").tolist() == [1.5] * 9


def test_group_names_above_the_header(saved):
    assert read_table(saved("Area,Values\nid,x\n1,2\n"), ["id", "x"]).numbers("x").tolist() == [2]


@pytest.mark.parametrize(
    ("text", "whole", "expected"),
    [
        ("x;y\n1.230;a\n12;b", True, [1230, 12]),
        ("x;y\n1.234;1.500\n12;7", True, [1234, 12]),
        ("x\ty\n1,230\ta\n12\tb", True, [1230, 12]),
        ("x,y\n131.571,a\n1234.571,b", True, [131.571, 1234.571]),
        ("x,y\n131.571,40.7\n12,b", True, [131.571, 12]),
        ("x;y\n1.234;0,5\n12;b", False, [1234, 12]),
        ("x;y\n1.234;0.5\n12;b", False, [1.234, 12]),
        ("x;y\n1,234;0,5\n12;b", True, [1.234, 12]),
        ("x;y\n1.234;a\n0.125;b", True, [1.234, 0.125]),
        ('x,y\n"1,234",a\n12,b', False, [1234, 12]),
        ("x,y\n1.234,a\n12,b", False, [1.234, 12]),
        ("x;y\n1\u202f234,5;a\n−1,5e2;b", False, [1234.5, -150]),
    ],
)
def test_decimal_marks(saved, text, whole, expected):
    assert read_table(saved(text)).numbers("x", whole).tolist() == expected


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_any_grouping_of_hundredths_reads_back(hundredths, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in hundredths]
    assert read_table(pd.DataFrame({"x": cells})).numbers("x").tolist() == [n / 100 for n in hundredths]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n1.234;a\n12;b", r"column x, row 2: '1.234' is ambiguous"),
        ("x;y\n1,5;a\n2.5;b\n3,5;c", r"row 3: '2.5' does not use the decimal mark ','"),
        ("Title\n\nx,y\n1,a\n\n \n#DIV/0!,b", r"table.csv, column x, row 7: '#DIV/0!' is not a number"),
        ("x,y\ninf,a", "not a finite number"),
        ("x,y\n１２,a", "not a number"),
        ("x,y,z\n1,a,b\n2,c,d\n3,e", "row 4: 2 cells where the header has 3"),
        ("x,y\n1,a\n2,b,c\n3,d\n4,e", "row 3: 3 cells where the header has 2"),
        ('x,y,z\n1,a,b\n2,a,"b\n3,a,b\n4,a,b\n', "row 3: a quote is opened"),
        ('x,y,z,w\n1,"a,b,c\n2,"a",b,c\n3,a,b,c\n', "row 2: a quote is opened"),
        ("x,y\n1,Кафе Москва".encode("cp1251"), "not in one of the encodings"),
        ("x,y\n1,a".encode("utf-16")[:-1], "not in one of the encodings"),
        ("x,y\n1,a".encode("utf-32"), "not in one of the encodings"),
        ("x,X\n1,2", "two columns named x"),
        ("a,b\n1,2", "has no column x. Found: a, b"),
        ("", "is empty"),
    ],
    ids=range(15),
)
def test_what_cannot_be_read_names_its_cause(saved, content, message):
    with pytest.raises(TimaError, match=message):
        table = read_table(saved(content))
        table.numbers(table.require("x"))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.json", "t.zip", "t.csv.gz"])
def test_a_damaged_file_is_an_error(saved, name):
    with pytest.raises(TimaError, match=f"{name} cannot be read"):
        read_table(saved("x,y\n1,2\n", name))


def test_batches_keep_every_row_and_its_number(saved, monkeypatch):
    monkeypatch.setattr(grid, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(grid, "BATCH_BYTES", 3000)
    lines = ["x,homes,unused", *(f'{n},"{{""a"": 1,\n""b"": 2}}",u' if n % 7 else " " for n in range(2, 900))]
    path = saved("\n".join(lines))
    batches = list(read_table_batches(path, ["x", "homes"], 50))
    assert max(map(len, batches)) == 50 and list(batches[0].frame) == ["x", "homes"]
    assert [row for batch in batches for row in batch.rows] == [n for n in range(2, 900) if n % 7]
    whole = read_table(path)
    numbers = whole.numbers("x")
    assert numbers.tolist() == whole.rows.tolist() and numbers.flags.writeable
    with pytest.raises(TimaError, match="more than 100 rows"):
        read_table(path, max_rows=100)


def test_a_long_cell_does_not_hide_the_header(saved):
    assert len(read_table(saved(f'id,homes\n1,"{"a," * 200_000}"\n')).text("homes")[0]) == 400_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["é", "Ñandú", "Zoë’s – €5", "Größe m²", "ÆØÅ"])
def test_one_accent_anywhere_in_a_file_reads_back(saved, monkeypatch, encoding, name):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 64)
    for before in (0, 14, 40):  # in the first block, across two blocks, and in a later one
        content = "x,y\n" + "1,a\n" * before + f"22,{name}\n3,é\n"
        assert read_table(saved(content.encode(encoding))).text("y").tolist()[-2:] == [name, "é"]


@pytest.mark.parametrize(
    "text", ["x,y\n131.571,a\n342.857,b", "x,y\n131.571,a\n130,b", "x;y\n131,571;a", "x,y\n131.570,a\n0,b"]
)
def test_counts_with_three_decimals_are_never_taken_for_thousands(saved, text):
    with pytest.raises(TimaError, match=r"row 2: '131.57.' is ambiguous.* about 132 or 13157"):
        read_table(saved(text)).numbers("x", whole=True)


def test_a_workbook_s_own_numbers_are_not_ambiguous(tmp_path):
    pd.DataFrame({"x": [131.571, 12], "y": ["a", "b"]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert read_table(tmp_path / "t.xlsx").numbers("x", whole=True).tolist() == [131.571, 12]


POINT = shapely.Point(-74, 40.5)


@pytest.mark.parametrize(
    "cell", [POINT, POINT.wkt, POINT.wkb, POINT.wkb_hex, f"SRID=4326;{POINT.wkt}", POINT.buffer(1e-9).wkt]
)
def test_points_as_geometry(cell):
    found = read_coordinates(read_table(pd.DataFrame({"id": [1, 2], "geom": [cell, None]})))
    np.testing.assert_allclose(found, [[40.5, np.nan], [-74, np.nan]])


@pytest.mark.parametrize(
    ("cell", "message"), [("POINT (1", "is not a geometry"), ("POINT (583000 4507000)", "is not a latitude")]
)
def test_bad_geometry(cell, message):
    with pytest.raises(TimaError, match=f"column geom, row 2: .* {message}"):
        read_coordinates(read_table(pd.DataFrame({"geom": [POINT.wkt, cell]})))
