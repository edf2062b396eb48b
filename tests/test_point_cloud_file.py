import io

import numpy as np
import pytest
import trimesh

from tactex import InputError, point_cloud_file
from tactex.point_cloud_file import read_point_cloud, validate_point_cloud

POINTS = np.random.default_rng(0).uniform(-0.05, 0.05, (6, 3)).round(5)
DEPTH_IMAGE = np.r_[[[np.nan] * 3], POINTS, [[0, 0, 0]]]


def format_text(row, header="", points=DEPTH_IMAGE):
    return (header + "".join(row.format(*point) for point in points)).encode()


def format_npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def format_pcd(encoding):
    header = "# .PCD v0.7\nFIELDS _ x y z\nSIZE 4 4 4 4\nTYPE U F F F\nCOUNT 2 1 1 1\nPOINTS 8\n"
    header += f"DATA {encoding}\n"
    if encoding == "ascii":
        return format_text("7 7 {} {} {}\n", header)
    return header.encode() + np.c_[np.ones((8, 2)), DEPTH_IMAGE].astype("<f4").tobytes()


FILES = {
    "plain.xyz": format_text("{} {} {}\n"),
    "normals.xyz": format_text("  {:.8e}\t{}\t{}\t0\t0\t1\r\n\r\n"),
    "savetxt.txt": format_text("{} {} {}\n", "# y is left\n# x y z\n"),
    "count.pts": format_text("{} {} {} 255 0 0\r", "8\r"),
    "spaced.csv": format_text("{}, {}, {}\n"),
    "reordered.csv": format_text('a,"{2}",{0},{1}\n', "\ufeffScan 1\n,,,\nid,Z,X,Y\n"),
    "spreadsheet.csv": format_text("{};{};{}\n", "x;y;z\n").replace(b".", b","),
    "commas.asc": format_text("{} {} {}\n", "//X Y Z\n").replace(b".", b","),
    "mm.csv": format_text("{},{},{}\n", "x (mm),y [mm],z_mm\n", 1000 * POINTS),
    "image.npy": format_npy(np.c_[DEPTH_IMAGE, DEPTH_IMAGE].reshape(2, 4, 6)),
    "records.npy": format_npy(np.rec.fromarrays(DEPTH_IMAGE.T[::-1], names="z,y,x")),
    "ascii.pcd": format_pcd("ascii"),
    "binary.pcd": format_pcd("binary"),
    "binary.ply": trimesh.PointCloud(DEPTH_IMAGE).export(file_type="ply"),
    "ascii.ply": trimesh.PointCloud(DEPTH_IMAGE).export(file_type="ply", encoding="ascii"),
    "faces.ply": trimesh.Trimesh(POINTS, [[0, 1, 2]], process=False).export(file_type="ply"),
}
FAULTS = {
    "empty.xyz": (b"", "empty"),
    "header.csv": (b"x,y,z\n", "empty"),
    "none.npy": (format_npy(np.zeros((0, 3))), "empty"),
    "nan.xyz": (b"nan nan nan\n0 0 0\n", "empty: all 2 points are NaN"),
    "short.xyz": (b"0 0 1\n\n0 1\n", "line 3, column 3"),
    "word.csv": (b"0,0,1\n0,one,1\n", "line 2, column 2: 'one'"),
    "mm.xyz": (format_text("{} {} {}\n", points=1000 * POINTS), "unit to metres"),
    "pickle.npy": (format_npy(np.array([{}])), "allow_pickle"),
    "transposed.npy": (format_npy(np.ones((3, 50))), r"got shape \(3, 50\)"),
    "cut.pcd": (format_pcd("binary")[:-9], "truncated: it has 7 of 8"),
    "cut.ply": (FILES["ascii.ply"][:-40], "truncated"),
    "compressed.pcd": (format_pcd("binary_compressed"), "binary or ascii"),
    "cloud.las": (b"LASF", "must end in"),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_valid_points(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    np.testing.assert_allclose(read_point_cloud(tmp_path / name), POINTS, atol=1e-8)


@pytest.mark.parametrize("name", FAULTS)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, name):
    (tmp_path / name).write_bytes(FAULTS[name][0])
    with pytest.raises(InputError, match=f"{name}: .*{FAULTS[name][1]}"):
        read_point_cloud(tmp_path / name)


def test_a_cloud_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(point_cloud_file, "MAX_POINTS", 5)
    with pytest.raises(InputError, match="6 points, and the limit is 5"):
        validate_point_cloud(POINTS)
