import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from tactex import InputError, mesh_file, mesh_repair
from tactex.mesh_file import is_convex, read_closed, read_solid, validate_mesh, write_mesh

BOX = trimesh.creation.box([0.03, 0.04, 0.05])
RING = trimesh.creation.annulus(0.02, 0.03, 0.01)


def write_file(directory, vertices, faces, kind="obj"):
    path = directory / f"thing.{kind[:3]}"
    trimesh.Trimesh(vertices, faces, process=False).export(path, kind)
    return path


@pytest.mark.parametrize("kind", ["obj", "stl", "stl_ascii", "ply", "off", "glb"])
@pytest.mark.parametrize("flipped", [slice(0), slice(None), slice(0, None, 3)])
def test_any_winding_gives_the_same_solid(tmp_path, kind, flipped):
    faces = RING.faces.copy()
    faces[flipped] = faces[flipped, ::-1]
    solid = read_solid(write_file(tmp_path, RING.vertices, faces, kind))
    assert solid.is_volume and solid.volume == pytest.approx(RING.volume, rel=1e-5)
    assert not is_convex(solid)


def test_a_width_scales_the_longest_side(tmp_path):
    path = write_file(tmp_path, 1000 * BOX.vertices, BOX.faces, "stl")
    solid = read_solid(path, 0.1)
    assert solid.extents == pytest.approx([0.06, 0.08, 0.1]) and is_convex(solid)
    with pytest.raises(InputError, match="is 50 wide.*State its width"):
        read_solid(path)
    with pytest.raises(InputError, match="would be 10 m wide"):
        read_solid(path, 10)


@pytest.mark.parametrize(
    ("vertices", "faces", "message"),
    [
        (BOX.vertices, BOX.faces[BOX.face_normals[:, 2] < 0.5], "not closed: its holes are 15%"),
        ([*BOX.vertices, *BOX.vertices + 0.06], [*BOX.faces, *BOX.faces + 8], "in 2 pieces"),
        (BOX.vertices * [1, 1, 0], BOX.faces, "no volume"),
        (BOX.vertices * [1, 1, np.nan], BOX.faces, "not a finite number"),
    ],
)
def test_a_mesh_that_is_no_solid_is_refused(tmp_path, vertices, faces, message):
    with pytest.raises(InputError, match=message):
        read_solid(write_file(tmp_path, vertices, faces))


@pytest.mark.parametrize(
    ("name", "text"), [("a.stl", ""), ("a.obj", "hello"), ("a.ply", "ply"), ("a.step", "")]
)
def test_a_file_that_is_no_mesh_is_refused_by_name(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=name):
        read_solid(tmp_path / name)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [(mesh_repair, "MAX_TRIANGLES", "12 triangles"), (mesh_file, "MAX_MEGABYTES", "MB")],
)
def test_a_huge_mesh_is_refused(tmp_path, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 0)
    with pytest.raises(InputError, match=message):
        read_solid(write_file(tmp_path, BOX.vertices, BOX.faces))


def test_a_scan_with_coincident_vertices_reads_alike_as_ply_and_stl(tmp_path, shared):
    scan = read_solid(Path(shared, "real/ycb/tomato_soup_can.ply"))
    again = read_solid(write_file(tmp_path, scan.vertices, scan.faces, "stl"))
    assert scan.is_watertight and again.volume == pytest.approx(scan.volume)


def write_prism(path, outline):
    """An OBJ file, 3 cm tall, whose top and bottom are each one polygon, as Blender saves them."""
    bottom = np.arange(len(outline)) + 1
    top = bottom + len(outline)
    faces = [bottom[::-1], top, *np.c_[bottom, np.roll(bottom, -1), np.roll(top, -1), top]]
    lines = [f"v {x / 100} {y / 100} {z}" for z in (0, 0.03) for x, y in outline]
    path.write_text("\n".join([*lines, *("f " + " ".join(map(str, face)) for face in faces)]))
    return path


ELL = [(6, 0), (6, 2), (2, 2), (2, 6), (0, 6), (0, 0)]
TEE = [(0, 0), (6, 0), (6, 2), (4, 2), (4, 6), (2, 6), (2, 2), (0, 2)]
COMB = [(0, 0), (5, 0), (5, 5), (4, 5), (4, 1), (3, 1), (3, 5), (2, 5), (2, 1), (1, 1), (1, 5)]
COMB += [(0, 5)]
DART = [(0, 0), (3, 2), (6, 0), (3, 6)]


@pytest.mark.parametrize(
    ("outline", "area", "rim"), [(ELL, 20, 24), (TEE, 20, 24), (DART, 12, 20.6275), (COMB, 17, 36)]
)
def test_a_face_that_is_not_convex_is_triangulated(tmp_path, outline, area, rim):
    for first in range(len(outline)):
        solid = read_solid(write_prism(tmp_path / "block.obj", np.roll(outline, first, axis=0)))
        assert solid.is_volume
        assert solid.area == pytest.approx((2 * area + 3 * rim) / 1e4, rel=1e-5)


def test_convex_polygons_are_read(tmp_path):
    house = read_solid(
        write_prism(tmp_path / "house.obj", [(0, 0), (4, 0), (8, 0), (8, 2), (4, 5), (0, 2)])
    )
    assert (house.volume, house.area) == pytest.approx((84e-6, 122e-4))


def test_bars_that_cross_are_not_folded(tmp_path):
    lower = trimesh.creation.box([0.08, 0.02, 0.02])
    upper = trimesh.creation.box([0.02, 0.08, 0.02]).apply_translation([0, 0, 0.02])
    cross = trimesh.boolean.union([lower, upper])
    assert read_solid(write_file(tmp_path, cross.vertices, cross.faces)).area == pytest.approx(
        136e-4
    )


def assert_same_solid(actual, expected, tolerance=1e-5):
    assert actual.is_volume and actual.body_count == 1
    assert actual.volume == pytest.approx(expected.volume, rel=tolerance)
    assert actual.area == pytest.approx(expected.area, rel=tolerance)
    np.testing.assert_allclose(actual.bounds, expected.bounds, atol=tolerance * expected.scale)


TEXT_EDITS = {
    "tabs": lambda text: text.replace(" ", "\t"),
    "indents": lambda text: text.replace("\n", "\n  "),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: text.replace("\n", "\r\n\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "decimal commas": lambda text: text.replace("0.", "0,"),
}


@pytest.mark.parametrize("edit", TEXT_EDITS)
@pytest.mark.parametrize("kind", ["obj", "stl_ascii", "ply", "off"])
def test_text_layout_does_not_change_the_solid(tmp_path, kind, edit):
    text = (
        BOX.export(None, kind, encoding="ascii").decode()
        if kind == "ply"
        else BOX.export(None, kind)
    )
    path = tmp_path / f"box.{kind[:3]}"
    path.write_bytes(TEXT_EDITS[edit](text).encode())
    assert_same_solid(read_solid(path), BOX)


@pytest.mark.parametrize(
    ("kind", "edit"),
    [
        ("obj", lambda text: text.replace("\n", " # comment\n")),
        ("obj", lambda text: re.sub(r"(?<= )\d(?=\s)", lambda m: str(int(m[0]) - 9), text)),
        ("stl_ascii", lambda text: text.replace("endsolid", "end solid").upper()),
        ("stl", lambda content: b"solid" + content[5:] + b"\n"),
    ],
)
def test_exporter_quirks_do_not_change_the_solid(tmp_path, kind, edit):
    content, path = edit(BOX.export(None, kind)), tmp_path / f"box.{kind[:3]}"
    path.write_bytes(content if kind == "stl" else content.encode())
    assert_same_solid(read_solid(path), BOX)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.stl", BOX.export(None, "stl")[:-60], "truncated: it has 10 of 12 triangles"),
        ("a.ply", BOX.export(None, "ply", encoding="ascii")[:-8], "truncated: it has 19 of 20"),
        ("a.obj", BOX.export(None, "obj").encode("utf-16"), "UTF-16"),
        ("a.obj", b"v 0 0 0\nv 1 x 0", "line 2: malformed numbers"),
        ("a.obj", b"v 0 0 0\nf 1 2 3", "uses vertex 2, but there are 1"),
        ("a.obj", b"v 0 0 0", "1 vertices and no triangles"),
        ("a.glb", b'glTF"extensionsRequired":["KHR_draco_mesh_compression"]', "Draco"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_solid(tmp_path / name)


def add_t_junction(triangles, rng):
    a, b, c = triangles[0]
    return [*triangles[1:], [a, (2 * a + b) / 3, c], [(2 * a + b) / 3, b, c]]


DEFECTS = {
    "repeated triangles": lambda t, rng: [*t, *t[:2]],
    "reversed duplicate": lambda t, rng: [*t, t[0, ::-1]],
    "two-sided": lambda t, rng: [*t, *t[:, ::-1]],
    "zero area": lambda t, rng: [*t, t[0, [0, 0, 1]], [*t[1, :2], t[1, :2].mean(axis=0)]],
    "rounding gaps": lambda t, rng: t + rng.uniform(-2e-7, 2e-7, t.shape),
    "missing triangle": lambda t, rng: t[1:],
    "T-junction": add_t_junction,
    "debris": lambda t, rng: [*t, *(t / 50 + 0.1), t[0] / 9 + 0.1],
    "cavity": lambda t, rng: [*t, *(BOX.triangles[:, ::-1] / 50 + 0.9 * t.mean(axis=1)[0])],
}


@pytest.mark.parametrize("defect", DEFECTS)
@pytest.mark.parametrize("seed", range(4))
def test_harmless_defects_are_repaired(defect, seed):
    rng = np.random.default_rng(seed)
    clean = (RING if seed % 2 and defect != "cavity" else BOX).copy()
    clean.vertices = Rotation.random(rng=rng).apply(clean.vertices)
    triangles = rng.permutation(DEFECTS[defect](rng.permutation(clean.triangles), rng))
    soup = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
    assert_same_solid(validate_mesh(soup), clean, 1e-4)


def test_gaps_of_hundredths_of_a_millimetre_are_welded():
    triangles = BOX.triangles + np.random.default_rng(0).uniform(-1e-5, 1e-5, (12, 3, 3))
    soup = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
    assert_same_solid(validate_mesh(soup), BOX, 1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_small_holes_of_any_outline_are_filled(seed):
    fine = BOX.subdivide().subdivide().subdivide()
    is_on_top = (fine.face_normals[:, 2] > 0.5) & (np.random.default_rng(seed).random(768) < 0.3)
    assert_same_solid(validate_mesh(trimesh.Trimesh(fine.vertices, fine.faces[~is_on_top])), BOX)


@pytest.mark.parametrize("is_rotated", [False, True])
@pytest.mark.parametrize(
    "bounds",
    [
        [[2, 0, 0], [4, 2, 2]],  # a whole face in common
        [[2, 0, 0], [4, 1, 2]],  # one edge and half a face
        [[0.5, 0.5, 2], [1, 1, 3]],  # no vertex
        [[0, 0, 0], [1, 4, 2]],  # overlapping
    ],
)
def test_touching_bodies_are_united(tmp_path, bounds, is_rotated):
    boxes = [trimesh.creation.box(bounds=np.divide(b, 100)) for b in ([[0] * 3, [2] * 3], bounds)]
    expected, assembly = trimesh.boolean.union(boxes), boxes[0] + boxes[1]
    for mesh in (expected, assembly) if is_rotated else ():
        mesh.vertices = Rotation.from_rotvec([0.3, 0.5, 0.7]).apply(np.array(mesh.vertices))
    solid = read_solid(write_file(tmp_path, assembly.vertices, assembly.faces, "stl"))
    assert_same_solid(solid, expected, 1e-3 if is_rotated else 1e-5)


def test_a_fine_mesh_is_simplified(monkeypatch):
    monkeypatch.setattr(mesh_repair, "MAX_REPAIRED_TRIANGLES", 3000)
    sphere = trimesh.creation.icosphere(4, 0.03)
    simplified = validate_mesh(sphere)
    assert len(simplified.faces) <= 3000 < len(sphere.faces)
    assert_same_solid(simplified, sphere, 1e-2)


def test_a_clean_mesh_keeps_its_vertices_and_faces():
    result = validate_mesh(RING)
    assert (result.vertices == RING.vertices).all() and (result.faces == RING.faces).all()


def test_glb_is_y_up_and_applies_node_transforms(tmp_path):
    scene = trimesh.Scene()
    scene.graph.update("parent", matrix=trimesh.transformations.translation_matrix([0, 0.02, 0.1]))
    mirror = np.diag([-1e-3, 1e-3, 1e-3, 1])
    scene.add_geometry(BOX.copy().apply_scale(1000), parent_node_name="parent", transform=mirror)
    scene.export(tmp_path / "box.glb")
    expected = trimesh.creation.box(bounds=[[-0.015, -0.125, 0], [0.015, -0.075, 0.04]])
    assert_same_solid(read_solid(tmp_path / "box.glb"), expected)
    assert read_solid(tmp_path / "box.glb", up="z").extents == pytest.approx(BOX.extents)


def test_the_up_axis_becomes_z(tmp_path):
    path = write_file(tmp_path, BOX.vertices + [1, 2, 3], BOX.faces)
    heights = [read_closed(path, up).center_mass[2] for up in ("x", "Y", "+z", "-x", "-y", "-z")]
    assert heights == pytest.approx([1, 2, 3, -1, -2, -3])
    with pytest.raises(InputError, match="unknown up axis 'w'"):
        read_closed(path, "w")


def test_a_mesh_in_millimetres_is_refused_with_the_scale_factor():
    with pytest.raises(InputError, match="part: the mesh is 50 wide.*mm, scale it by 0.001"):
        validate_mesh(BOX.copy().apply_scale(1000), "part")


def test_a_written_obj_has_normals_and_stays_watertight(tmp_path):
    write_mesh(RING, tmp_path / "ring.obj")
    assert (tmp_path / "ring.obj").read_text().count("\nvn ") == len(RING.vertices)
    assert_same_solid(trimesh.load_mesh(tmp_path / "ring.obj"), RING)


def test_shared_mesh_forms_are_boxes(shared):
    solids = [read_closed(path) for path in (shared / "inputs/mesh-forms").iterdir()]
    assert solids
    for solid in solids:
        assert_same_solid(solid, trimesh.creation.box(bounds=solid.bounds), 1e-4)


@pytest.mark.parametrize("second", [[[2, 0, 0], [4, 2, 2]], [[0, 0, 0], [1, 4, 2]]])
def test_scrambled_touching_bodies_are_united_or_refused(second):
    boxes = [trimesh.creation.box(bounds=np.divide(b, 100)) for b in ([[0] * 3, [2] * 3], second)]
    expected, rng, repaired_count = trimesh.boolean.union(boxes), np.random.default_rng(0), 0
    for trial in range(12):
        triangles = np.array((boxes[0] + boxes[1]).triangles)
        is_flipped = rng.random(24) < 0.2 * (trial % 2)
        triangles[is_flipped] = triangles[is_flipped, ::-1]
        triangles = triangles if trial % 2 else rng.permutation(triangles)
        soup = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
        with suppress(InputError):
            assert_same_solid(validate_mesh(soup), expected, 1e-3)
            repaired_count += 1
    assert repaired_count >= 6
