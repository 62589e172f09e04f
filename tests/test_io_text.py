"""Text clouds as people, spreadsheets and other programs save them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gtsops.io import PointFileError, read_points

POINTS = [[0, 2, -3], [1665.25, 0.05, 6.5], [7.25, -8.5, 9.75]]
SPACES = "0 2 -3\n1665.25 0.05 6.5\n7.25 -8.5 9.75\n"
COMMAS, SEMICOLONS, TABS = (SPACES.replace(" ", mark) for mark in ",;\t")
PLY = (
    "ply\nformat ascii 1.0\nelement vertex 3\n"
    "property float x\nproperty float y\nproperty float z\nend_header\n"
)


def read(folder, content, name="cloud.csv"):
    (folder / name).write_bytes(content.encode())
    return read_points(folder / name)


SAME = {
    "decimal commas, semicolons": SEMICOLONS.replace(".", ","),
    "decimal commas, tabs": "X\tY\tZ\n" + TABS.replace(".", ","),
    "decimal commas, spaces": SPACES.replace(".", ",").replace("0 2 ", "0,0 2,0 "),
    "title": "Scan 4 of the yard\n\n" + SPACES,
    "title from a spreadsheet": "Yard,,\n,,\n" + COMMAS,
    "title and header": "Yard, north, east\nDate: 2020-01-02\nx,y,z\n" + COMMAS,
    "title and count": "Yard\n3\n" + SPACES,
    "count and header": "3\nx y z\n" + SPACES,
    "header and count": "x y z\n3\n" + SPACES,
    "separator line": "sep=;\nx;y;z\n" + SEMICOLONS,
    "units": "X [m] Y [m] Z (m)\n" + SPACES,
    "trailing separators": COMMAS.replace("\n", ",\n"),
    "trailing separators, header": ("x;y;z\n" + SEMICOLONS).replace("\n", ";\n"),
    "unused rows": COMMAS + ",,\n,,\n",
    "text column": "x,y,z,note\n" + COMMAS.replace("\n", ',"a, b"\n', 2)[:-1] + ",",
    "text column, tabs": "x\ty\tz\tmy note\n" + TABS.replace("\n", "\tnear 1,5 m\n"),
    "index column": ",x,y,z\n" + "".join(f"p{i},{r}\n" for i, r in enumerate(COMMAS.split())),
    "aligned with tabs": "x\t\ty\t\tz\n" + TABS.replace("\t", "\t\t", 2),
    "numbers in names": "x,y,z,Band 1,Band 2\n" + COMMAS.replace("\n", ",8,9\n"),
    "names that differ by a unit": "x (px),x,y,z\n" + "".join(f"9,{r}\n" for r in COMMAS.split()),
    "a loud comment": SPACES.replace("\n", " #TODO!\n"),
    "old line ends": SPACES.replace("\n", "\r"),
    "comments": "# x y z\n#NOTE\n" + SPACES.replace("\n", "# checked\n#1 2 3\n"),
}


@pytest.mark.parametrize("form", SAME)
def test_the_points_are_those_of_a_clean_file(tmp_path, form):
    data = read(tmp_path, SAME[form])
    assert_array_equal(data.points, POINTS)
    assert (data.labels, data.colors, data.normals) == (None, None, None)


REFUSED = {
    "error cell first": ("#N/A,2,3\n" + COMMAS, "row 1, '#N/A,2,3', .* not a plain number"),
    "error cell": (COMMAS + "#DIV/0!,2,3\n", "row 4, '#DIV/0!,2,3'"),
    "error row": ("#VALUE!,#VALUE!,#VALUE!\n" + COMMAS, "neither a row of numbers"),
    "MSVC's NaN": (SPACES + "1 2 1.#QNAN0\n", r"row 4, '1 2 1\.#QNAN0'"),
    "missing first row": ("x,y,z\nNA,NA,NA\n" + COMMAS, "row 1, 'NA,NA,NA'"),
    "empty row": ("1,2,3\n,,\n4,5,6\n", "row 2, ',,'"),
    "empty column": ("1,2,\n4,5,\n", "found 2 column"),
    "empty first cell": ("1,2,3,\n4,5,6,7\n", "'4,5,6,7' has a value in a column"),
    "error cell after a space": (SPACES + "1 2 #N/A\n", "row 4, '1 2'"),
    "empty first row": (",,\n" + COMMAS, "neither a row of numbers"),
    "cut first row": ("1.5\n" + SPACES, "'1.5' is neither"),
    "other names": ("id,east,north,up\n1,2,3,4\n", "nor a header that names x, y and z"),
    "commented header": ("# id x y z\n1 2 3 4\n", "does not put x, y and z first"),
    "repeated name": ("x,y,z,x\n1,2,3,4\n", "names x more than once"),
    "thousands or decimals": ("1,234;5;6\n7;12,345;9\n", "'1,234' may mark decimals or thousands"),
    "both marks": ("1,5;2,5;3,5\n1.234,5;2;3\n", r"row 2, '1\.234,5;2;3', .* decimal comma"),
    "commas for both": ("1,5,2,05,3,5\n", "'2,05' a comma seems to be the decimal mark"),
    "open quote": ('x,y,z,note\n1,2,3,"a\n4,5,6,b"\n7,8,9,c\n', "quotation mark is not closed"),
    "two files in one": ("x,y,z\n1,2,3\nx,y,z\n4,5,6\n", "row 2, 'x,y,z'"),
    "wrong count": ("Yard\n4\n" + SPACES, "4 points declared, 3 found"),
    "prose": ("These are notes.\n", "no line has x, y and z"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_what_could_be_misread_is_refused(tmp_path, form):
    content, cause = REFUSED[form]
    with pytest.raises(PointFileError, match=rf"cloud\.csv: .*{cause}"):
        read(tmp_path, content)


def test_labels_survive_decimal_commas_and_other_columns(tmp_path):
    data = read(tmp_path, "Name;Class;X;Y;Z\r\nSt. Ives;2;0,125;2,5;3\r\nb;6;4;5;6,5e-1\r\n")
    assert_array_equal(data.points, [[0.125, 2.5, 3], [4, 5, 0.65]])
    assert_array_equal(data.labels, [2, 6])


def test_text_ply_as_an_editor_leaves_it(tmp_path):
    content = "\ufeff" + (PLY + SPACES).replace("\n", "\r\n\r\n").replace(
        "vertex 3", "vertex     3"
    )
    assert_array_equal(read(tmp_path, content, "a.ply").points, POINTS)
    with pytest.raises(PointFileError, match="3 rows declared, 4 found"):
        read(tmp_path, PLY + SPACES + "1 2 3\n", "a.ply")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ply", PLY + SPACES.replace(".", ",")),
        ("a.ply", PLY + SPACES.replace("0.05", "n/a")),
        ("a.obj", "v 1,5 2,5 3,5\n"),
        ("a.off", "OFF\n1 0 0\n1,5 2,5 3,5\n"),
        ("a.stl", "solid\nvertex 1 2 3\nvertex 4 5 6\nvertex 7 8 9,5\nendsolid\n"),
    ],
)
def test_formats_with_a_standard_take_plain_numbers_only(tmp_path, name, content):
    with pytest.raises(PointFileError, match=name):
        read(tmp_path, content, name)


def test_a_folder_is_not_a_file(tmp_path):
    with pytest.raises(PointFileError, match="is a folder"):
        read_points(tmp_path)


def test_numpys_own_text_reads_back(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.c_[POINTS, [1, 2, 3]], header="x y z part")
    assert_array_equal(read_points(tmp_path / "a.txt").labels, [1, 2, 3])
