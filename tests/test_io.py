import io
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gtsops.io import PointData, PointFileError, read_points, sample_surface, write_ply
from gtsops.io.atomic import replacing

# Map coordinates, a duplicate, and unused vertices in the middle and at the end.
POINTS = np.array([[0, 0, 0], [9, 9, 9], [1, 0, 0], [0, 1, 0], [1, 0, 0], [0, 0, 1], [7, 7, 7]])
POINTS = POINTS + np.array([665187.522077, 5648349.895035, 241.767693])
FACES = np.array([[5, 3, 2], [0, 4, 3], [0, 2, 5]])
NORMALS = np.tile([0.6, 0.0, -0.8], (len(POINTS), 1))
COLORS = np.arange(POINTS.size).reshape(-1, 3) * 12
LABELS = np.arange(len(POINTS)) % 3


def rows(*columns, prefix="", separator=" "):
    table = np.column_stack(columns).tolist()
    return "".join(prefix + separator.join(map(repr, row)) + "\n" for row in table)


def ply(encoding):
    fields = [(n, "f8") for n in ("x", "y", "z", "nx", "ny", "nz")] + [("s", "f4"), ("t", "f4")]
    fields += [(n, "u1") for n in ("red", "green", "blue")] + [("label", "i4")]
    names = {"f8": "float" if encoding == "ascii" else "double"}
    names |= {"f4": "float", "u1": "uchar", "i4": "int"}
    header = (
        f"ply\nformat {encoding} 1.0\ncomment caf\xe9\nelement vertex {len(POINTS)}\n"
        + "".join(f"property {names[kind]} {name}\n" for name, kind in fields)
        + f"element face {len(FACES)}\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode("latin-1")
    table = np.column_stack([POINTS, NORMALS, NORMALS[:, :2], COLORS, LABELS])
    if encoding == "ascii":
        return header + (rows(table) + rows(FACES, prefix="3 ")).encode()
    order = "<" if "little" in encoding else ">"
    vertices = np.array(list(map(tuple, table)), [(name, order + kind) for name, kind in fields])
    faces = np.array([(3, face) for face in FACES], [("n", "u1"), ("v", order + "i4", 3)])
    return header + vertices.tobytes() + faces.tobytes()


def off(keyword="OFF\n"):
    return f"{keyword}{len(POINTS)} {len(FACES)} 0\n{rows(POINTS)}{rows(FACES, prefix='3 ')}"


def obj():
    faces = [" ".join(f"{v + 1}/{i + 1}" for v in face) for i, face in enumerate(FACES)]
    materials = "".join(f"usemtl m{i % 2}\nf {face}\n" for i, face in enumerate(faces))
    return rows(POINTS, prefix="v ") + "vt 0 0\nvt 0 1\nvt 1 0\n" + materials


def text_stl():
    return "".join(
        f"solid s\nfacet normal 0 0 1\nouter loop\n{rows(POINTS[face], prefix='vertex ')}"
        "endloop\nendfacet\nendsolid s\n"
        for face in FACES
    )


def binary_stl():
    facets = np.zeros(len(FACES), [("n", "<f4", 3), ("v", "<f4", (3, 3)), ("spare", "<u2")])
    facets["v"] = POINTS[FACES]
    return b"solid".ljust(80) + len(FACES).to_bytes(4, "little") + facets.tobytes()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def pcd(encoding):
    """With a field of two columns, which is skipped."""
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z normal_x normal_y normal_z pair rgb label\n"
        "SIZE 8 8 8 8 8 8 4 4 4\nTYPE F F F F F F U U U\nCOUNT 1 1 1 1 1 1 2 1 1\n"
        f"WIDTH 7\nHEIGHT 1\nPOINTS 7\nDATA {encoding}\n"
    ).encode()
    whole = np.column_stack([LABELS + 5, LABELS + 9, COLORS @ [1 << 16, 1 << 8, 1], LABELS])
    if encoding == "ascii":
        return header + rows(POINTS, NORMALS, whole).replace(".0\n", "\n").encode()
    records = np.empty(7, [("real", "<f8", 6), ("whole", "<u4", 4)])
    records["real"], records["whole"] = np.hstack([POINTS, NORMALS]), whole
    return header + records.tobytes()


SWEEP = np.arange(20, dtype="<f4").reshape(5, 4) / 3
MESHES = {
    "text.ply": ply("ascii"),
    "little.ply": ply("binary_little_endian"),
    "big.PLY": ply("binary_big_endian"),
    "plain.off": off(),
    "glued.OFF": off("OFF"),
    "comments.off": off("# OFF file\nOFF\n\n# counts\n").replace("\n", "\r\n"),
    "textured.obj": obj(),
}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        if path.suffix.lower() in (".ply", ".stl"):
            pytest.importorskip("trimesh")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def assert_fields(data, **expected):
    for name, actual in vars(data).items():
        if name in expected:
            assert_array_equal(actual, expected[name], err_msg=name)
            assert actual.flags.writeable
            assert actual.dtype.isnative
        else:
            assert actual is None, name


@pytest.mark.parametrize("name", MESHES)
def test_meshes_keep_every_vertex_in_order(write, name):
    data = read_points(write(name, MESHES[name]))
    extras = {"normals": NORMALS, "colors": COLORS, "labels": LABELS}
    assert_fields(data, points=POINTS, faces=FACES, **(extras if "ply" in name.lower() else {}))
    assert data.faces.dtype == np.int64


@pytest.mark.parametrize(
    ("content", "dtype"),
    [(text_stl(), np.float64), (binary_stl(), np.float32)],
    ids=["text", "bin"],
)
def test_stl_keeps_three_vertices_a_triangle(write, content, dtype):
    data = read_points(write("part.STL", content))
    points = POINTS[FACES].reshape(-1, 3).astype(dtype)
    assert_fields(data, points=points, faces=np.arange(9).reshape(3, 3))
    assert data.points.dtype == dtype


@pytest.mark.parametrize("polygons", [[[0, 1, 2, 3]], [[0, 1, 2], [2, 3, 4, 5, 6], [0, 1, 2, 3]]])
@pytest.mark.parametrize("suffix", ["ply", "off", "obj"])
def test_polygons_become_triangles(write, suffix, polygons):
    counted = rows(POINTS) + "".join(rows([len(p)], [p]).replace(".0", "") for p in polygons)
    content = {
        "ply": "ply\nformat ascii 1.0\nelement vertex 7\n"
        + "".join(f"property float {axis}\n" for axis in "xyz")
        + f"element face {len(polygons)}\nproperty list uchar int vertex_index\nend_header\n"
        + counted,
        "off": f"OFF\n7 {len(polygons)} 0\n{counted}",
        "obj": rows(POINTS, prefix="v ")
        + "".join(rows([np.add(p, 1)], prefix="f ") for p in polygons),
    }[suffix]
    faces = read_points(write(f"polygons.{suffix}", content)).faces
    assert faces.shape == (sum(len(p) - 2 for p in polygons), 3)
    assert all(any(set(face) <= set(p) for p in polygons) for face in faces.tolist())
    if suffix != "obj":
        with pytest.raises(PointFileError, match=r"4 corners of .* declared, 3 found"):
            read_points(write(f"cut.{suffix}", content[:-3]))


def test_off_with_normals_and_colours(write):
    data = read_points(write("a.off", "CNOFF 7 0 0\n" + rows(POINTS, NORMALS, COLORS, LABELS)))
    assert_fields(data, points=POINTS, normals=NORMALS, colors=COLORS)


def test_obj_negative_indices_count_back_from_their_line(write):
    content = "".join(rows(part, prefix="v ") + "f -3 -2 -1\n" for part in (POINTS[:3], POINTS[3:]))
    assert_fields(read_points(write("a.obj", content)), points=POINTS, faces=[[0, 1, 2], [4, 5, 6]])


def test_obj_normals_follow_their_corners(write):
    content = rows(np.eye(3), np.eye(3) / 2, prefix="v ") + rows(np.eye(3), prefix="vn ")
    smooth = read_points(write("smooth.obj", content + "f 1//3 2//1 3//2\n"))
    assert_array_equal(smooth.normals, np.eye(3)[[2, 0, 1]])
    assert_array_equal(smooth.colors, np.eye(3) / 2)
    creased = read_points(write("creased.obj", content + "f 1//1 2//1 3//1\nf 3//2 2//2 1//2\n"))
    assert creased.normals is None


@pytest.mark.parametrize(
    "content",
    [
        rows(POINTS),
        rows(POINTS, separator="\t").replace("\n", "\r\n\r\n"),
        "\ufeff" + rows(POINTS, separator=", "),
        "# a comment\n" + rows(POINTS, separator=";"),
        "7\n" + rows(POINTS),
        "//X Y Z\n" + rows(POINTS),
        '"point id","z","y","x"\n' + rows(LABELS, POINTS[:, ::-1], separator=","),
    ],
    ids=["spaces", "tabs", "bom", "semicolons", "count", "header", "reordered"],
)
@pytest.mark.parametrize("suffix", ["xyz", "TXT", "pts", "csv"])
def test_text_layouts(write, suffix, content):
    assert_fields(read_points(write(f"cloud.{suffix}", content)), points=POINTS)


@pytest.mark.parametrize(
    "extras",
    [
        {"normals": NORMALS},
        {"colors": COLORS},
        {"labels": LABELS},
        {"normals": NORMALS, "labels": LABELS},
        {"colors": COLORS, "normals": NORMALS, "labels": LABELS},
    ],
    ids="-".join,
)
def test_unnamed_columns_are_recognised(write, extras):
    table = np.column_stack([POINTS, *extras.values()])
    assert_fields(read_points(write("cloud.txt", rows(table))), points=POINTS, **extras)
    assert_fields(read_points(write("cloud.npy", npy(table))), points=POINTS, **extras)


def test_intensity_is_not_a_label_or_a_colour(write):
    assert_fields(read_points(write("a.txt", rows(POINTS, LABELS / 7))), points=POINTS)
    leica = write("b.pts", "7\n" + rows(POINTS, LABELS, COLORS))
    assert_fields(read_points(leica), points=POINTS, colors=COLORS)


def test_one_row_and_nan_rows_are_kept(write):
    assert_fields(read_points(write("a.xyz", "1 2 3")), points=[[1, 2, 3]])
    assert_fields(read_points(write("b.xyz", "nan 2 3\n4 5 6")), points=[[np.nan, 2, 3], [4, 5, 6]])


@pytest.mark.parametrize(("stored", "read"), [("f2", "f2"), (">f4", "f4"), ("i4", "f8")])
def test_npy_precision(write, stored, read):
    data = read_points(write("cloud.NPY", npy(COLORS.astype(stored))))
    assert_fields(data, points=COLORS)
    assert data.points.dtype == read


@pytest.mark.parametrize("folders", [("a", "a"), ("velodyne", "labels")])
def test_kitti_sweep(write, folders):
    path = write(f"{folders[0]}/0.bin", SWEEP.tobytes())
    assert_fields(read_points(path), points=SWEEP[:, :3])
    labels = np.arange(5, dtype="<u4")
    write(f"{folders[1]}/0.label", (labels + (7 << 16)).tobytes())
    assert_fields(read_points(path), points=SWEEP[:, :3], labels=labels)
    write(f"{folders[1]}/0.label", labels[:4].tobytes())
    with pytest.raises(PointFileError, match=r"0\.label holds 4 labels for 5 points"):
        read_points(path)


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_pcd_keeps_map_coordinates_and_every_field(write, encoding):
    if encoding == "binary":
        pytest.importorskip("open3d", exc_type=ImportError)
    data = read_points(write("cloud.pcd", pcd(encoding)))
    assert_fields(data, points=POINTS, normals=NORMALS, colors=COLORS, labels=LABELS)
    with pytest.raises(PointFileError, match=r"cut\.pcd: truncated"):
        read_points(write("cut.pcd", pcd(encoding)[:-30]))


def test_pcd_colours_packed_in_a_float_and_nan_rows(write):
    packed = np.uint32(0x4A80C1).view(np.float32)
    content = f"FIELDS x y z rgb\nPOINTS 2\nDATA ascii\n1 2 3 {packed:.9g}\nnan nan nan 0\n"
    expected = {"points": [[1, 2, 3], [np.nan] * 3], "colors": [[0x4A, 0x80, 0xC1], [0, 0, 0]]}
    assert_fields(read_points(write("cloud.pcd", content)), **expected)


@pytest.mark.parametrize(("suffix", "point_format"), [("las", 2), ("laz", 7)])
def test_las_is_scaled_in_float64_and_counted(write, tmp_path, suffix, point_format):
    cloud = pytest.importorskip("laspy").create(point_format=point_format)
    cloud.header.offsets, cloud.header.scales = POINTS.min(axis=0).round(), np.full(3, 1e-6)
    cloud.x, cloud.y, cloud.z = POINTS.T
    cloud.red, cloud.green, cloud.blue = COLORS.T * 257
    cloud.classification = LABELS
    cloud.write(path := tmp_path / f"cloud.{suffix}")
    data = read_points(path)
    assert_allclose(data.points, POINTS, rtol=0, atol=1e-6)
    assert_fields(data, points=data.points, colors=COLORS * 257, labels=LABELS)
    for length in (3, 300, -1, -cloud.point_format.size):
        with pytest.raises(PointFileError, match=f"cut.{suffix}: truncated"):
            read_points(write(f"cut.{suffix}", path.read_bytes()[:length]))


@pytest.mark.parametrize(
    ("name", "package"), [("a.las", "laspy"), ("a.laz", "lazrs"), ("a.pcd", "open3d")]
)
def test_a_missing_package_names_its_install_command(write, monkeypatch, name, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=f"{name} needs .*pip install .*{package}"):
        read_points(write(name, pcd("binary")))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("extras", [{}, {"labels": LABELS - 1, "colors": COLORS}], ids=len)
def test_written_ply_reads_back_exactly(tmp_path, dtype, extras):
    points = POINTS.astype(dtype)
    points[1] = np.nan
    write_ply(tmp_path / "cloud.ply", points, **extras)
    data = read_points(tmp_path / "cloud.ply")
    assert_fields(data, points=points, **extras)
    assert data.points.dtype == dtype


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"points": POINTS[:, :2]}, "points must have shape"),
        ({"labels": LABELS[1:]}, r"labels must have shape \(7,\)"),
        ({"labels": LABELS + 2**31}, "labels must be whole numbers"),
        ({"colors": COLORS / 255}, "colors must be whole numbers from 0 to 255"),
    ],
)
def test_write_ply_refuses_what_it_would_change(write, arguments, cause):
    path = write("cloud.ply", "old")
    with pytest.raises(ValueError, match=f"cloud.ply: {cause}"):
        write_ply(path, **{"points": POINTS} | arguments)
    assert path.read_text() == "old"


def test_replacing_is_all_or_nothing(write):
    path = write("file.txt", "old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    with replacing(path) as first, replacing(path) as second:
        first.write_text("new")
        second.write_text("other")
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(FileNotFoundError, match="no folder"), replacing(path.parent / "a" / "b"):
        pass


COUNTED = {name: content for name, content in MESHES.items() if not name.endswith(".obj")} | {
    "binary.stl": binary_stl(),
    "text.stl": text_stl().partition("endsolid")[0] + "endsolid",
    "cloud.npy": npy(POINTS),
    "cloud.pcd": pcd("ascii"),
    "cloud.pts": "7\n" + rows(COLORS % 10),
}


@pytest.mark.parametrize("name", COUNTED)
def test_every_truncation_is_refused(write, name):
    content = COUNTED[name]
    for length in range(len(content.rstrip()) - 1):
        with pytest.raises(PointFileError, match=name):
            read_points(write(name, content[:length]))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cloud.e57", "1 2 3", "unknown file type '.e57'"),
        ("cloud.xyz", "", "empty"),
        ("cloud.xyz", "# nothing\n\n", "no points"),
        ("cloud.xyz", "1 2 3\n4 5", "truncated.*columns"),
        ("cloud.xyz", "1 2\n4 5", "2 column"),
        ("cloud.csv", "x,y,z\n1,2,3,4", "header names 3 columns"),
        ("cloud.csv", "x,y,z,label\n1,2,3,0.5", "not whole"),
        ("cloud.npy", npy(np.zeros((2, 5, 3))), r"shape \(2, 5, 3\)"),
        ("sweep.bin", SWEEP.tobytes()[:-3], "truncated"),
        ("mesh.obj", "v 0 0 0\nv 1 0", "truncated"),
        ("mesh.obj", "v 0 0 0\nf 1 1", "fewer than three corners"),
        ("mesh.obj", "v 0 0 0\nf 1 1 2", "refers to a vertex"),
        ("mesh.obj", "v 0 0 0\nf 0 1 1", "refers to a vertex"),
        ("mesh.off", "1 2 3", "not an OFF file"),
    ],
    ids=lambda value: value[:16] if isinstance(value, str) else "bytes",
)
def test_errors_name_the_file_and_the_cause(write, name, content, cause):
    with pytest.raises(PointFileError, match=f"{name}: .*{cause}"):
        read_points(write(name, content))


def test_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        read_points(tmp_path / "absent.xyz")


def test_numpy_formats_need_no_trimesh(write, tmp_path):
    paths = [write("a.npy", npy(POINTS)), write("b.bin", SWEEP.tobytes()), write("c.obj", obj())]
    script = (
        "import sys; sys.modules['trimesh'] = None; from gtsops.io import read_points;"
        "list(map(read_points, sys.argv[1:]))"
    )
    subprocess.run([sys.executable, "-c", script, *paths], cwd=tmp_path, check=True)


def test_sampling_is_uniform_by_area():
    triangle = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], dtype=np.float32)
    points = np.concatenate([triangle, triangle * 3 + np.float32([0, 0, 1])])
    mesh = PointData(points, faces=np.array([[0, 1, 2], [0, 0, 3], [3, 5, 4]]))
    cloud = sample_surface(mesh, 20_000, seed=0)
    is_large = cloud.points[:, 2] == 1
    assert cloud.points.dtype == np.float32
    assert is_large.mean() == pytest.approx(0.9, abs=0.01)
    assert_allclose(cloud.points[is_large].mean(axis=0), [1, 1, 1], atol=0.02)
    assert cloud.points[is_large, :2].sum(axis=1).max() <= 3 + 1e-6
    assert_array_equal(cloud.normals[:, 2], np.where(is_large, -1, 1))
    assert_array_equal(sample_surface(mesh, 20_000, seed=0).points, cloud.points)


@pytest.mark.parametrize(("faces", "cause"), [(None, "no faces"), (FACES * 0, "area")])
def test_sampling_needs_a_surface(faces, cause):
    with pytest.raises(ValueError, match=cause):
        sample_surface(PointData(POINTS, faces=faces), 5)


@pytest.mark.parametrize(
    ("name", "count", "fields"),
    [
        ("formats/angle_block.STL", 2112, {"faces"}),
        ("formats/bun0.pcd", 397, {"normals"}),
        ("formats/car6.pcd", 10_031, set()),
        ("formats/milk.pcd", 13_704, set()),
        ("formats/simple.las", 1065, {"colors", "labels"}),
        ("formats/simple.laz", 1065, {"colors", "labels"}),
        ("formats/comments.off", 8, {"faces"}),
        ("formats/cube_blender_uv.ply", 24, {"faces", "normals"}),
        ("formats/fuze.obj", 502, {"faces", "normals"}),
        ("formats/points_agisoft.xyz", 100, {"colors"}),
        ("formats/points_bin.ply", 5, set()),
        ("lidar/000000.bin", 123_389, {"labels"}),
        ("meshes/kitten.xyz", 5210, {"normals"}),
        ("meshes/mug.obj", 5084, {"faces"}),
        ("modelnet_off/bathtub/train/bathtub_0002.off", 700, {"faces"}),
        ("modelnet_resampled/airplane/airplane_0001.txt", 10_000, {"normals"}),
    ],
)
def test_real_files(real_data, name, count, fields):
    if name.endswith(("car6.pcd", "milk.pcd")):
        pytest.importorskip("open3d", exc_type=ImportError)
    data = read_points(real_data / name)
    assert data.points.shape == (count, 3)
    assert {field for field, value in vars(data).items() if value is not None} == {
        "points",
        *fields,
    }
