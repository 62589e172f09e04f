"""Each layout, written as its publisher does, and the real files that there are."""

import json
import pickle
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from gtsops.io import PointFileError, read_points, write_ply
from gtsops.models.data import collate, open_dataset
from gtsops.models.data.layouts import class_folders

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TRIANGLE = "OFF\n3 1 0\n0 0 0\n1 0 0\n0 {} 0\n3 0 1 2\n"
CHAIR, TABLE = "03001627", "04379243"


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GTSOPS_CACHE", str(tmp_path_factory.mktemp("cache")))
    np.random.seed(0)


@pytest.fixture
def put(tmp_path):
    """Writes text, an array in the format that the name implies, or a dict of arrays."""

    def put(name, content, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        elif isinstance(content, dict):
            with pytest.importorskip("h5py").File(path, "w") as file:
                file.update(content)
        elif path.suffix in (".bin", ".label"):
            content.astype("<f4" if path.suffix == ".bin" else "<u4").tofile(path)
        else:
            {".npy": np.save, ".ply": write_ply}.get(path.suffix, np.savetxt)(
                path, content, **options
            )
        return path

    return put


def cloud(count=20, columns=3):
    return np.random.rand(count, columns)


def whole(data, split):
    return collate(list(data.split(split)))


def sizes(data):
    return {split: len(data.split(split)) for split in data.splits}


def counted(data, split, name="label"):
    batch = whole(data, split)
    return batch[name][batch["counted"]]


def point_counts(data):
    return {split: len(counted(data, split)) for split in data.splits}


def clouds_in(data, split):
    return {item["points"].numpy().tobytes() for item in data.split(split)}


@pytest.mark.parametrize("pattern", ["{kind}/{split}", "{split}/{kind}", "Archive/{kind}/{split}"])
def test_class_folders(tmp_path, put, pattern):
    for kind, count in (("bed", 20), ("cup", 10)):
        for index in range(count + 2):
            folder = pattern.format(kind=kind, split="train" if index < count else "test")
            put(f"{folder}/{index}.npy", cloud())
    put(f"{folder}/.DS_Store", "")
    data = open_dataset(tmp_path, num_points=16)
    assert (data.task, data.class_names) == ("classify", ["bed", "cup"])
    counts = {split: whole(data, split)["label"].bincount().tolist() for split in data.splits}
    assert counts == {"train": [18, 9], "validation": [2, 1], "test": [2, 2]}
    assert len(set.union(*(clouds_in(data, split) for split in data.splits))) == 34
    predicted = data.preprocessing.shape(read_points(tmp_path / folder / "11.npy"))
    assert torch.equal(data.split("test")[-1]["points"], predicted["points"])


def test_the_seed_chooses_validation_but_never_test(tmp_path, put):
    for index in range(40):
        put(f"{index % 2}/{index}.npy", cloud())
    first, again, other = (open_dataset(tmp_path, seed=seed) for seed in (0, 0, 1))
    assert sizes(first) == {"train": 28, "validation": 4, "test": 8}
    assert clouds_in(first, "test") == clouds_in(other, "test")
    assert clouds_in(first, "validation") == clouds_in(again, "validation")
    assert clouds_in(first, "validation") != clouds_in(other, "validation")


def test_meshes_are_parsed_once_for_each_content(tmp_path, put, monkeypatch):
    put("README.txt", "Two triangles")
    put("a/0.off", TRIANGLE.format(1))
    put("b/0.off", TRIANGLE.format(2))
    first = whole(open_dataset(tmp_path), "train")["points"]
    put("b/0.off", TRIANGLE.format(3))
    parsed = []
    monkeypatch.setattr(class_folders, "read_points", lambda p: parsed.append(p) or read_points(p))
    second = whole(open_dataset(tmp_path), "train")["points"]
    assert parsed == [tmp_path / "b/0.off"]
    assert [torch.equal(*pair) for pair in zip(first, second, strict=True)] == [True, False]
    assert whole(open_dataset(tmp_path, num_points=8), "train")["points"].shape == (2, 8, 3)


def test_no_file_is_passed_over_in_silence(tmp_path, put):
    put("a/train/0.npy", cloud())
    put("b/train/flat.off", TRIANGLE.format(0))
    put("b/train/scan.e57", "")
    with pytest.warns(UserWarning, match=r"left out .*scan\.e57"):
        data = open_dataset(tmp_path)
    with pytest.raises(PointFileError, match=r"flat\.off: .*area"):
        data.split("train")
    with pytest.raises(ValueError, match="no test data, only train"):
        data.split("test")
    (tmp_path / "b/train/scan.e57").rename(tmp_path / "b/stray.npy")
    with pytest.raises(ValueError, match=r"stray\.npy is in no train"):
        open_dataset(tmp_path)


def test_what_systems_and_authors_leave_in_folders_is_no_data(tmp_path, put):
    for index in range(4):
        put(f"Shapes/{'ab'[index % 2]}/{index}.OFF", TRIANGLE.format(index + 1))
    strays = (".DS_Store", "._0.OFF", "Thumbs.db", "desktop.ini", "Icon\r", "~$list.csv")
    strays += ("README.txt", "ReadMe.md", "LICENSE", "__MACOSX/0.off", "@eaDir/0.off")
    for folder in ("", "Shapes/", "Shapes/a/"):
        for name in strays:
            put(folder + name, "no points")
    data = open_dataset(tmp_path)
    assert (data.class_names, sizes(data)) == (["a", "b"], {"train": 2, "test": 2})


def test_a_publishers_files_are_found_in_either_case_among_strays(tmp_path, put):
    for name in ("chair_1.txt", "wall_1.TXT"):
        put(f"Area_5/office_1/Annotations/{name}", "\ufeff0 0 0 1 2 3\r\n1 1 1 1 2 3\r\n")
    put("Area_5/office_1/Annotations/README.txt", "no points")
    assert sorted(counted(open_dataset(tmp_path), "test").tolist()) == [2, 2, 8, 8]


def test_bad_arguments(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        open_dataset(tmp_path / "absent")
    with pytest.raises(ValueError, match="is no data set"):
        open_dataset(tmp_path)
    with pytest.raises(ValueError, match="layout must be one of"):
        open_dataset(tmp_path, layout="nyu")
    with pytest.raises(ValueError, match="holds no data in the layout scannet"):
        open_dataset(tmp_path, layout="scannet")
    with pytest.raises(ValueError, match="takes num_points, seed, train_cups, and not test_area"):
        open_dataset("cups", test_area=5)


def test_modelnet_text(tmp_path, put):
    for subset, names in (("40", ["tv_stand", "bed"]), ("10", ["bed"])):
        put(f"modelnet{subset}_shape_names.txt", "\n".join(names))
        for split, number in (("train", 1), ("test", 2)):
            put(f"modelnet{subset}_{split}.txt", "".join(f"{n}_000{number}\n" for n in names))
            for name in names:
                flat_first = cloud(20, 6) * (np.arange(20) >= 8)[:, None] ** np.array([0, 0, 1] * 2)
                put(f"{name}/{name}_000{number}.txt", flat_first, delimiter=",")
    data = open_dataset(tmp_path, num_points=8)
    assert data.class_names == ["tv_stand", "bed"]
    assert whole(data, "test")["label"].tolist() == [0, 1]
    assert not whole(data, "test")["points"][..., 2].any()
    assert open_dataset(tmp_path, subset="modelnet10").class_names == ["bed"]


def test_modelnet_hdf5(tmp_path, put, monkeypatch):
    put("shape_names.txt", "bed\ncup\n")
    for name, labels in (("train0", [0, 1, 1]), ("train1", [0]), ("test0", [1, 0])):
        points = np.random.rand(len(labels), 20, 3)
        points[:, :8, 2] = 0
        put(f"ply_data_{name}.h5", {"data": points, "label": np.uint8(labels)[:, None]})
    data = open_dataset(tmp_path, num_points=8)
    assert (data.class_names, sizes(data)) == (["bed", "cup"], dict.fromkeys(data.splits, 2))
    assert whole(data, "test")["label"].tolist() == [1, 0]
    assert not whole(data, "test")["points"][..., 2].any()

    put("test_files.txt", "data/modelnet40_ply_hdf5_2048/ply_data_test1.h5\n")
    with pytest.raises(ValueError, match=r"lists .*test1\.h5, which is not"):
        open_dataset(tmp_path)
    put("ply_data_test1.h5", "cut")
    with pytest.raises(PointFileError, match=r"test1\.h5: .*not HDF5"):
        open_dataset(tmp_path)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError, match="pip install h5py"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("layout", ["pts", "text", "hdf5"])
def test_shapenet_layouts_number_parts_alike(tmp_path, put, layout):
    for split in ("train", "val", "test"):
        points = np.random.rand(2, 30, 3)
        is_top = points[..., 2] > points[..., 2].mean(axis=1, keepdims=True)
        parts = is_top + np.array([[12], [47]])
        if layout == "hdf5":
            put(f"ply_data_{split}0.h5", {"data": points, "label": [[4], [15]], "pid": parts})
            continue
        put("synsetoffset2category.txt", f"Chair\t{CHAIR}\nTable\t{TABLE}\n")
        names = [f"shape_data/{synset}/{split}" for synset in (CHAIR, TABLE)]
        put(f"train_test_split/shuffled_{split}_file_list.json", json.dumps(names))
        for index, synset in enumerate((CHAIR, TABLE)):
            if layout == "pts":
                put(f"{synset}/points/{split}.pts", points[index])
                put(f"{synset}/points_label/{split}.seg", is_top[index] + 1, fmt="%d")
            else:
                put(f"{synset}/{split}.txt", np.c_[points[index], cloud(30), parts[index]])
    data = open_dataset(tmp_path, num_points=16)
    assert (data.task, len(data.class_names), data.category_names[15]) == ("parts", 50, "Table")
    assert data.parts_of_category[4] == [12, 13, 14, 15]
    assert sizes(data) == {"train": 2, "validation": 2, "test": 2}
    batch = whole(data, "validation")
    assert batch["category"].tolist() == [4, 15]
    assert_array_equal(batch["label"], (batch["points"][..., 2] > 0) + torch.tensor([[12], [47]]))


@pytest.mark.parametrize(("parts", "cause"), [("1\n" * 19, "20 points"), ("5\n" * 20, "of Chair")])
def test_shapenet_labels_are_checked(tmp_path, put, parts, cause):
    put("synsetoffset2category.txt", f"Chair\t{CHAIR}\n")
    put(f"{CHAIR}/points/a.pts", cloud())
    put(f"{CHAIR}/points_label/a.seg", parts)
    with pytest.raises(PointFileError, match=f"a.pts: .*{cause}"):
        open_dataset(tmp_path).split("train")


def test_s3dis_rooms(tmp_path, put):
    for room in ["Area_5/hallway_6", *(f"Area_{1 + i % 2}/office_{i}" for i in range(20))]:
        for name, shade in (("ceiling_1", 51), ("stairs_1", 102), ("chair_12", 255)):
            put(
                f"{room}/Annotations/{name}.txt",
                np.c_[cloud(10), np.full((10, 3), shade)],
                fmt="%g",
            )
    put("Area_5/Area_5_alignmentAngle.txt", "hallway_6 0")
    put("Area_5/hallway_6/Annotations/ceiling_2.txt", "0.5 0.5 3.048 51\x1051 51\r\n\r\n")
    data = open_dataset(tmp_path, num_points=16)
    assert (data.task, data.feature_channels, len(data.class_names)) == ("scenes", 6, 13)
    assert point_counts(data) == {"train": 18 * 30, "validation": 2 * 30, "test": 31}
    shades = (counted(data, "test", "features")[:, 1] * 255).round().tolist()
    names = [data.class_names[label] for label in counted(data, "test")]
    assert set(zip(names, shades, strict=True)) == {
        ("ceiling", 51),
        ("clutter", 102),
        ("chair", 255),
    }
    assert len(counted(open_dataset(tmp_path, test_area=2), "test")) == 10 * 30
    with pytest.raises(ValueError, match="test_area is 6, but the areas are 1, 2, 5"):
        open_dataset(tmp_path, test_area=6)


def test_s3dis_blocks(tmp_path, put):
    rooms = ["Area_1_a", "Area_1_a", "Area_5_b", "Area_5_b", "Area_6_c", "Area_6_c"]
    columns, labels = np.random.rand(6, 8, 9), np.arange(6, dtype=np.uint8).repeat(8).reshape(6, 8)
    columns[2, 6:] = columns[2, :2]
    # The list's order is not the names'.
    for name, part in (("9", slice(3)), ("10", slice(3, 6))):
        put(f"ply_data_all_{name}.h5", {"data": columns[part], "label": labels[part]})
    put(
        "all_files.txt",
        "".join(f"indoor3d_sem_seg_hdf5_data/ply_data_all_{n}.h5\n" for n in (9, 10)),
    )
    put("room_filelist.txt", "\n".join(rooms))
    data = open_dataset(tmp_path, num_points=8)
    held = sorted(counted(data, split).unique().tolist() for split in ("train", "validation"))
    assert held == [[0, 1], [4, 5]]
    assert counted(data, "test").tolist() == [2] * 6 + [3] * 8
    batch = whole(data, "test")
    assert_allclose(torch.cat([batch["points"], batch["features"]], -1), columns[2:4], atol=1e-7)
    with pytest.raises(ValueError, match="blocks have 8 points"):
        open_dataset(tmp_path, num_points=4)


def test_scannet(tmp_path, put):
    names = [f"scene{room:04}_{scan:02}" for room in range(10) for scan in range(2)]
    for name in names:
        points, stem = cloud(4), f"scans/{name}/{name}_vh_clean_2"
        put(f"{stem}.ply", points, colors=np.full((4, 3), int(name[5:9])))
        put(f"{stem}.labels.ply", points, colors=np.full((4, 3), 200), labels=[0, 1, 13, 39])

    def rooms(data, split):
        return (counted(data, split, "features")[::4, 0] * 255).round().tolist()

    data = open_dataset(tmp_path, num_points=4)
    assert sorted(data.split("test")[0]["label"].tolist()) == [-1, -1, 0, 19]
    assert [len(set(rooms(data, split))) for split in data.splits] == [7, 1, 2]
    put("scannetv2_train.txt", "\n".join(names[:-2]))
    put("scannetv2_val.txt", "\n".join(names[-2:]))
    data = open_dataset(tmp_path, num_points=4)
    assert (data.splits, rooms(data, "validation")) == (("train", "validation"), [9, 9])
    put("scannetv2_val.txt", "\n".join(names[-4:]))
    with pytest.warns(UserWarning, match="several splits"):
        assert rooms(open_dataset(tmp_path, num_points=4), "validation") == [9, 9]


def test_paris_lille(tmp_path, put):
    for name, value in (("Lille1_1", 1), ("Lille2", 9), ("Paris", 2)):
        put(f"training_10_classes/{name}.ply", cloud(400), labels=[0, *[value] * 399])
    put("test_10_classes/ajaccio_2.ply", cloud())
    data = open_dataset(tmp_path, num_points=64)
    assert (data.feature_channels, data.class_names[8]) == (3, "vegetation")
    assert point_counts(data) == {"train": 720, "validation": 80, "test": 400}
    assert counted(data, "test").unique().tolist() == [-1, 8]
    assert counted(open_dataset(tmp_path, test_scan="Paris"), "test").unique().tolist() == [-1, 1]


def test_one_scene_is_split_by_place(put):
    points = cloud(2000) * (50, 40, 1) + (665187.5, 5648349.9, 0)
    path = put("street.ply", points, labels=np.where(np.arange(2000) % 2, 6, 2))
    data = open_dataset(path, num_points=64)
    assert (data.class_names, data.feature_channels) == (["2", "6"], 3)
    assert point_counts(data) == {"train": 1400, "validation": 200, "test": 400}
    split_of = np.full(2000, -1)
    for index, split in enumerate(data.splits):
        batch = whole(data, split)
        assert (split_of[batch["rows"]] == -1).all()
        split_of[batch["rows"]] = index
        assert_array_equal(batch["label"], batch["rows"] % 2)
    nearest = torch.cdist(*[torch.from_numpy(points - points[0])] * 2).topk(2, largest=False)[1]
    assert (split_of == split_of[nearest[:, 1]]).mean() > 0.95
    other = open_dataset(path, num_points=100, seed=1)
    assert (split_of[counted(other, "test", "rows")] == 2).all()
    assert len(pickle.loads(pickle.dumps(data.split("test")))) == 7


def test_own_scenes_with_named_classes(tmp_path, put):
    for name in ("north/train/a", "north/val/b", "south/test/c"):
        put(f"{name}.ply", cloud(5), labels=[-1, 0, 3, 4, 7], colors=np.zeros((5, 3)))
    put("south/test/bare.ply", cloud())
    put("classes.txt", "7 low wall\n3 tree\n4 tree  # bushes\n0 unlabelled\n")
    with pytest.warns(UserWarning, match=r"no labels: .*bare\.ply"):
        data = open_dataset(tmp_path)
    assert (data.class_names, data.feature_channels) == (["low wall", "tree"], 6)
    by_row = counted(data, "test")[counted(data, "test", "rows").argsort()]
    assert by_row.tolist() == [-1, -1, 1, 1, 0]
    (tmp_path / "south/test/bare.ply").unlink()
    assert open_dataset(tmp_path, colors=False).feature_channels == 3
    put("classes.txt", "3 tree\n7 wall\n")
    with pytest.raises(PointFileError, match=r"a\.ply: the labels \[0, 4\] belong to none"):
        open_dataset(tmp_path).split("train")
    put("classes.txt", "tree\n")
    with pytest.raises(ValueError, match=r"classes\.txt: expected a whole number and a name"):
        open_dataset(tmp_path)


def test_kitti_drives(tmp_path, put):
    def drive(number, sweeps):
        put(f"sequences/{number}/poses.txt", "1 0 0 0 0 1 0 0 0 0 1 0\n")
        for index in range(sweeps):
            put(f"sequences/{number}/velodyne/{index:06}.bin", cloud(3, 4))
            put(f"sequences/{number}/labels/{index:06}.label", np.array([1, 40, 252 + (9 << 16)]))

    drive("00", 20)
    data = open_dataset(tmp_path, num_points=4)
    assert sizes(data) == {"train": 14, "validation": 2, "test": 4}
    assert counted(data, "test").unique().tolist() == [-1, 0, 8]
    assert (data.class_names[0], data.class_names[8]) == ("car", "road")
    drive("08", 3)
    assert sizes(open_dataset(tmp_path, num_points=4)) == {"train": 20, "validation": 3}


@pytest.mark.parametrize(
    ("name", "task", "expected"),
    [
        ("modelnet_off", "classify", {"train": 7, "validation": 3, "test": 9}),
        ("modelnet_resampled", "classify", {"train": 1, "test": 1}),
        ("shapenet_part_pts", "parts", {"train": 16}),
    ],
)
def test_real_shapes(real_data, name, task, expected):
    data = open_dataset(real_data / name)
    assert (data.task, sizes(data)) == (task, expected)


def test_real_shapenet_lists_that_disagree_with_the_folder(real_data):
    with pytest.warns(UserWarning, match="have no file|no split's list|several splits") as caught:
        data = open_dataset(real_data / "shapenet_part_normal")
    assert len(caught) == 3
    assert whole(data, "train")["category"].tolist() == [14, 15]


@pytest.mark.parametrize(("name", "points"), [("lidar", 123_389), ("formats/simple.laz", 1065)])
def test_real_scenes(real_data, name, points):
    data = open_dataset(real_data / name)
    rows = torch.cat([counted(data, split, "rows") for split in data.splits])
    assert torch.equal(rows.sort().values, torch.arange(points))
