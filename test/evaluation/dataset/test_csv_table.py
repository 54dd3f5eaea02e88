import numpy as np
import pytest

from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset.csv_table import MAX_FILE_BYTES, read_table

CLEAN = "image,x,y\na.png,1.5,20\nb.png,300.25,4\n"


def read_columns(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode(encoding))
    table = read_table(path, ("image", "x", "y"))
    return table.get_names("image"), table.parse_floats("x").tolist(), table.parse_floats("y").tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Study 7, x and y in pixels\n\n" + CLEAN.replace("image,x,y", " Image , X ,Y"),
        CLEAN.replace("\n", ",\n,,,\n\n") + "# the end\n# saved today, by hand\n",
        'y,"image",x,remark\n20, "a.png","1,5","one, two"\n4,b.png,"300,25",\n',
    ],
)
def test_csv_dialects_give_the_same_columns(tmp_path, text):
    assert read_columns(tmp_path, text) == (["a.png", "b.png"], [1.5, 300.25], [20, 4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column named image or x or y"),
        ("image,x,why\na,1,2\n", "no column named y"),
        ("image,x,y\n", "no rows"),
        ("image,x,y,X\na,1,2,3\n", "two columns are named x"),
        ("image,x,y\na,1,5,2,5\n", "line 2: 5 values under 3"),
        ("title\nimage,x,y\n\na,1\n", "line 4: 2 values under 3"),
        ("image,x,y\na,left,2\n", "line 2: x 'left' is not a number"),
        ("image,x,y\n,1,2\n", "line 2: image '' is empty"),
        ("image;x;y\na;1,234;2\n", "decimals or thousands"),
        ("image;x;y\na;1,5;2\nb;2.5;2\n", "line 2: x '1,5' .* one decimal separator"),
        ("image;x;y\na;980;2\nb;1.420;2\n", "line 3: x '1.420' may be decimals or thousands"),
        ("image;x;y;z\na;1.420;2,5;2.5\n", "decimals or thousands"),
        ("image;x;y\na;12.34,5;2\n", "is not a number"),
    ],
)
def test_invalid_table_is_rejected_with_its_cause(tmp_path, text, message):
    with pytest.raises(DatasetError, match=message):
        read_columns(tmp_path, text)


@pytest.mark.parametrize(
    ("rows", "expected_x"),
    [
        ("a;1.420;2\nb;300,5;4", [1420, 300.5]),
        ("a;1.420;2,5\nb;300;4", [1420, 300]),
        ("a;1.420,5;2\nb;1,250;4", [1420.5, 1.25]),
        ("a;1,420;2.5\nb;300;4", [1420, 300]),
        ("a;1,420;2,5\nb;300;4", [1.42, 300]),
        ("a;1.420;2.5\nb;300;4", [1.42, 300]),
        ("a;1.420;2.000\nb;300.000;4.000", [1.42, 300]),
        ("a;1\N{NARROW NO-BREAK SPACE}420,5;2\nb;\N{MINUS SIGN}1,5e1;4", [1420.5, -15]),
        ("a;1.420E+03;2\nb;3.0E+02;4", [1420, 300]),
        ("a;1'420.5;2\nb;1,234,567;4", [1420.5, 1234567]),
    ],
)
def test_separators_are_interpreted_from_the_unambiguous_numbers(tmp_path, rows, expected_x):
    assert read_columns(tmp_path, f"image;x;y\n{rows}\n")[1] == expected_x


def test_utf16_table_is_rejected(tmp_path):
    with pytest.raises(DatasetError, match="UTF-8"):
        read_columns(tmp_path, CLEAN, "utf-16")


def test_table_over_size_limit_is_rejected_before_parsing(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(DatasetError, match="limit of 200 MB"):
        read_table(tmp_path / "huge.csv", ["x"])


def test_missing_values_parse_as_nan(tmp_path):
    assert np.isnan(read_columns(tmp_path, "image,x,y\na,,1\na,NaN,1\na,N/A,1\n")[1]).all()


@pytest.mark.parametrize(
    "cell", ["1.403.636.579.763.555.585", "1 403 636 579 763 555 585", "1403636579763555585,0"]
)
def test_integer_with_separators_keeps_every_digit(tmp_path, cell):
    (tmp_path / "gaze.csv").write_text(f"stamp_ns;x\n{cell};1\n")
    table = read_table(tmp_path / "gaze.csv", ["stamp_ns"])
    assert table.parse_integers("stamp_ns").tolist() == [1403636579763555585]


def test_integer_column_keeps_every_digit_and_rejects_rounded_values(tmp_path):
    path = tmp_path / "gaze.csv"
    path.write_text("exact,rounded\n1403636579763555584,1.40364E+18\n")
    table = read_table(path, ["exact"])
    assert table.parse_integers("exact").tolist() == [1403636579763555584]
    with pytest.raises(DatasetError, match="all its digits"):
        table.parse_integers("rounded")
