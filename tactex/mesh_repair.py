"""Repair of the harmless defects in meshes from CAD tools and scanners."""

import heapq
import math
from collections import defaultdict

import manifold3d
import numpy as np
import trimesh
from scipy.spatial import KDTree
from trimesh.graph import connected_component_labels as label_components

from tactex.errors import InputError

MAX_TRIANGLES = 2_000_000
MAX_REPAIRED_TRIANGLES = 100_000  # a finer mesh is simplified
MAX_HOLE_FRACTION = 0.05  # of the area, not counting one triangle
MAX_DEBRIS_FRACTION = 0.001  # of the largest piece's volume
_TOLERANCE = 1e-4  # of the bounding box's diagonal; exceeds the rounding of a file's coordinates
_MAX_BURIED_SAMPLES = 20  # of 1000; scans have small self-intersections
_FOLD_CANDIDATE_COUNT = 1000  # only the largest triangles are checked for folds


def repair_mesh(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    """Return the outer surface of `mesh`, watertight and facing out, in the same frame and unit."""
    if not 0 < len(mesh.faces) <= MAX_TRIANGLES:
        raise InputError(
            f"the mesh has {len(mesh.faces):,} triangles, and must have 1 to {MAX_TRIANGLES:,}"
        )
    mesh = _make_mesh(mesh.vertices, mesh.faces)
    mesh.remove_unreferenced_vertices()
    if not np.isfinite(mesh.vertices).all():
        raise InputError("a vertex has a coordinate that is not a finite number")
    tolerance = _TOLERANCE * float(np.linalg.norm(mesh.extents))
    # Welding a mesh that is already watertight can pinch it.
    if mesh.is_watertight and mesh.is_winding_consistent:
        shells = _split_shells(mesh)
    else:
        shells = _orient_shells(_fill_holes(_weld_vertices(mesh, tolerance), tolerance))
    shells = [shell for shell in shells if _compute_volume(shell) > tolerance * shell.area]
    if not shells:
        raise InputError("the surface encloses no volume")
    shells = [_retriangulate_folds(shell, tolerance) for shell in shells]
    if len(shells) == 1 and shells[0].is_watertight and len(mesh.faces) <= MAX_REPAIRED_TRIANGLES:
        return shells[0]
    try:
        return _unite_shells(shells, 0.0, tolerance)
    except InputError:  # rounding may have opened a gap between bodies that touch
        return _unite_shells(shells, tolerance / 4, tolerance)


def _weld_vertices(mesh: trimesh.Trimesh, tolerance: float) -> trimesh.Trimesh:
    """Merge equal vertices, then near ones on open edges; drop repeated and zero-area triangles."""
    vertices, inverse = np.unique(mesh.vertices, axis=0, return_inverse=True)
    faces = inverse[mesh.faces[mesh.area_faces > (1e-6 * tolerance) ** 2]]
    open_edges = _find_open_edges(faces)[:, :2]
    if len(open_edges):  # a coarse mesh can have wider gaps welded without losing an edge
        lengths = np.linalg.norm(np.diff(vertices[open_edges], axis=1), axis=-1)
        tolerance = np.clip(np.quantile(lengths, 0.01) / 4, tolerance, 10 * tolerance)
    boundary = np.unique(open_edges)
    pairs = boundary[KDTree(vertices[boundary]).query_pairs(tolerance, output_type="ndarray")]
    labels = label_components(pairs, len(vertices))
    vertices, faces = vertices[np.unique(labels, return_index=True)[1]], labels[faces]
    faces = faces[np.diff(np.sort(faces)).all(axis=1)]
    # Back-to-back triangles are one two-sided face, or else belong to two bodies that touch.
    parity = (faces < np.roll(faces, 1, axis=1)).sum(axis=1)
    candidates = [
        faces[np.sort(np.unique(keys, axis=0, return_index=True)[1])]
        for keys in (np.sort(faces), np.c_[np.sort(faces), parity])
    ]
    is_two_sided = 2 * len(candidates[0]) == len(candidates[1])
    if is_two_sided or len(_find_open_edges(candidates[0])) <= len(_find_open_edges(candidates[1])):
        return _make_mesh(vertices, candidates[0])
    return _make_mesh(vertices, candidates[1])


def _fill_holes(mesh: trimesh.Trimesh, tolerance: float) -> trimesh.Trimesh:
    """Close holes and cracks by ear clipping: sharp ears first, and last those that overlap."""
    open_edges = _find_open_edges(mesh.faces)
    if not len(open_edges):
        return mesh
    points = np.array(mesh.vertices)
    # For each open edge, in both directions, the third vertex of the triangle beside it.
    apexes: dict[int, dict[int, int]] = defaultdict(dict)
    ears: list[tuple[tuple[bool, float], int, int, int]] = []

    def toggle_edge(first: int, second: int, apex: int) -> None:
        for tip, end in ((first, second), (second, first)):
            if apexes[tip].pop(end, None) is not None:
                continue
            for other in apexes[tip]:
                edge, wing, ear = points[[end, apex, other]] - points[tip]
                cosine = edge @ ear / (math.hypot(*edge) * math.hypot(*ear))
                wing, ear = (v - edge * (v @ edge) / (edge @ edge) for v in (wing, ear))
                overlaps = wing @ ear > math.hypot(*wing) * max(tolerance, math.hypot(*ear) / 2)
                heapq.heappush(ears, ((overlaps, -cosine), end, tip, other))
            apexes[tip][end] = apex

    for corners in open_edges.tolist():
        toggle_edge(*corners)
    patches = []
    while ears:
        _, a, b, c = heapq.heappop(ears)
        if a in apexes[b] and c in apexes[b]:
            patches.append((a, b, c))
            for corners in ((a, b, c), (b, c, a), (c, a, b)):
                toggle_edge(*corners)
    areas = trimesh.triangles.area(mesh.vertices[patches])
    if areas.sum() - areas.max() > MAX_HOLE_FRACTION * mesh.area:
        location = mesh.vertices[patches[areas.argmax()][0]]
        raise InputError(
            f"the surface is not closed: its holes are {areas.sum() / mesh.area:.0%} of its area, "
            f"and only {MAX_HOLE_FRACTION:.0%} is filled automatically. One has a vertex at "
            f"{_format_point(location)}. Fill them in a mesh editor."
        )
    return _make_mesh(mesh.vertices, np.r_[mesh.faces, patches])


def _orient_shells(mesh: trimesh.Trimesh) -> list[trimesh.Trimesh]:
    """Return the shells of a closed `mesh`, each with consistent winding and facing out.

    Where more than two triangles share an edge, they are paired in file order, which separates
    bodies that touch, or else by opposite directions. A wrong pairing cancels volume.
    """
    if not len(mesh.faces):
        return []
    edge_ids, is_forward = mesh.edges_unique_inverse, mesh.edges[:, 0] < mesh.edges[:, 1]
    orders = [np.argsort(edge_ids, kind="stable")]
    if (use_counts := np.bincount(edge_ids)[edge_ids]).max() > 2:
        keys = 2 * edge_ids + is_forward
        order, rank = np.argsort(keys, kind="stable"), np.empty_like(keys)
        rank[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
        orders.append(np.lexsort((rank, edge_ids)))
    candidates, count = [], np.int64(len(mesh.vertices))
    for pairs in (order.reshape(-1, 2) for order in orders):
        # Each triangle has two sides, and each side continues on one side of each neighbour.
        is_parallel = is_forward[pairs[:, :1]] == is_forward[pairs[:, 1:]]
        links = 2 * (pairs // 3) + is_parallel * [0, 1]
        sides = label_components(np.r_[links, links ^ 1], 2 * len(mesh.faces)).reshape(-1, 2)
        if (sides[:, 0] != sides[:, 1]).all():
            faces = np.where(sides[:, :1] > sides[:, 1:], mesh.faces[:, ::-1], mesh.faces)
            used, faces = np.unique(sides.min(axis=1)[:, None] * count + faces, return_inverse=True)
            candidates.append(_split_shells(_make_mesh(mesh.vertices[used % count], faces)))
    if not candidates:
        location = mesh.vertices[mesh.edges[use_counts.argmax(), 0]]
        raise InputError(
            "the surface is not orientable, so it has no inside. Look for non-manifold edges "
            f"near {_format_point(location)} in a mesh editor."
        )
    volumes = np.array([sum(map(_compute_volume, shells)) for shells in candidates])
    return candidates[np.argmax(volumes >= (1 - _TOLERANCE) * volumes.max())]


def _split_shells(mesh: trimesh.Trimesh) -> list[trimesh.Trimesh]:
    """Return the connected components of an oriented `mesh`, each facing out."""
    shells = []
    labels = label_components(mesh.edges, len(mesh.vertices))[mesh.faces[:, 0]]
    for indices in trimesh.grouping.group(labels):
        used, faces = np.unique(mesh.faces[np.sort(indices)], return_inverse=True)
        shell = _make_mesh(mesh.vertices[used], faces)
        is_inverted = _compute_volume(shell) < 0
        shells.append(_make_mesh(shell.vertices, faces[:, ::-1]) if is_inverted else shell)
    return shells


def _retriangulate_folds(mesh: trimesh.Trimesh, tolerance: float) -> trimesh.Trimesh:
    """Triangulate again each planar region that overlaps itself, as the fan of an L does."""
    is_kept, patches = np.ones(len(mesh.faces), bool), []
    for seed in _find_folds(mesh, tolerance):
        if not is_kept[seed]:
            continue
        heights = (mesh.vertices - mesh.triangles_center[seed]) @ mesh.face_normals[seed]
        is_coplanar = is_kept & (np.abs(heights) < tolerance)[mesh.faces].all(axis=1)
        adjacency = mesh.face_adjacency[is_coplanar[mesh.face_adjacency].all(axis=1)]
        labels = label_components(adjacency, len(mesh.faces))
        region = labels == labels[seed]
        is_kept &= ~region
        edges = trimesh.geometry.faces_to_edges(mesh.faces[region]).tolist()
        successors = defaultdict(list)
        for start, end in sorted({(a, b) for a, b in edges} - {(b, a) for a, b in edges}):
            successors[start].append(end)
        loops = []
        for vertex in list(successors):
            loop = []
            while successors[vertex]:
                loop.append(vertex := successors[vertex].pop())
            loops += [loop] if loop else []
        if loops:
            normal = mesh.triangles_cross[region].sum(axis=0)
            planar = mesh.vertices @ trimesh.geometry.align_vectors(normal, [0, 0, 1])[:2, :3].T
            triangles = manifold3d.triangulate([planar[loop] for loop in loops])
            patches.append(np.concatenate(loops)[triangles])
    return _make_mesh(mesh.vertices, np.concatenate([mesh.faces[is_kept], *patches]))


def _unite_shells(
    shells: list[trimesh.Trimesh], margin: float, tolerance: float
) -> trimesh.Trimesh:
    """Return the union of `shells`, each grown by `margin`, without debris or excess triangles."""
    try:
        solids = [
            manifold3d.Manifold(
                manifold3d.Mesh64(
                    np.array(shell.vertices + (margin and margin * shell.vertex_normals)),
                    np.array(shell.faces, np.uint64),
                )
            )
            for shell in shells
        ]
    except manifold3d.ManifoldError as error:
        raise InputError(f"the surface is not a manifold ({error})") from error
    pieces = manifold3d.Manifold.batch_boolean(solids, manifold3d.OpType.Add).decompose()
    solid = max(pieces, key=manifold3d.Manifold.volume)
    if (
        count := sum(piece.volume() > MAX_DEBRIS_FRACTION * solid.volume() for piece in pieces)
    ) > 1:
        raise InputError(f"the mesh is in {count:,} pieces. Join them, or keep only one.")
    error_limit = tolerance / 2
    while solid.num_tri() > MAX_REPAIRED_TRIANGLES:
        solid, error_limit = solid.simplify(error_limit), 2 * error_limit
    united = solid.to_mesh64()
    mesh = _make_mesh(united.vert_properties, united.tri_verts)
    if len(folds := _find_folds(mesh, tolerance / 4)):
        raise InputError(
            f"the surface has a wall or gap of no thickness at "
            f"{_format_point(mesh.triangles_center[folds[0]])}. Remove it in a mesh editor."
        )
    # Just outside a solid's surface the winding number is 0.
    points, indices = trimesh.sample.sample_surface(mesh, 1000, seed=0)
    outside = points + tolerance * mesh.face_normals[indices]
    if len(buried := np.flatnonzero(solid.winding_number(outside))) > _MAX_BURIED_SAMPLES:
        raise InputError(
            f"the surface intersects itself near {_format_point(outside[buried[0]])}. "
            "Unite its bodies in a mesh editor."
        )
    return mesh


def _find_folds(mesh: trimesh.Trimesh, tolerance: float) -> np.ndarray:
    """Return the indices of large triangles that overlap a coplanar one of opposite normal."""
    large = np.argsort(-mesh.area_faces)[:_FOLD_CANDIDATE_COUNT]
    large = large[mesh.area_faces[large] > 1e-5 * mesh.area]
    normals, centres = mesh.face_normals[large], mesh.triangles_center[large]
    heights = centres @ normals.T - np.vecdot(centres, normals)
    one, other = np.nonzero((normals @ normals.T < -0.9999) & (np.abs(heights) < tolerance))
    weights = trimesh.triangles.points_to_barycentric(mesh.triangles[large[other]], centres[one])
    return np.unique(large[other][(weights > -1e-9).all(axis=1)])


def _find_open_edges(faces: np.ndarray) -> np.ndarray:
    """Return (n, 3): each edge that an odd number of triangles share, and the apex of one."""
    corners = faces[:, [0, 1, 2, 1, 2, 0, 2, 0, 1]].reshape(-1, 3)
    start, end = np.sort(corners[:, :2]).astype(np.int64).T
    _, indices, counts = np.unique(start << 32 | end, return_index=True, return_counts=True)
    return corners[indices[counts % 2 == 1]]


def _compute_volume(mesh: trimesh.Trimesh) -> float:
    return float(np.vecdot(mesh.triangles[:, 0] - mesh.vertices[0], mesh.triangles_cross).sum() / 6)


def _make_mesh(vertices: np.ndarray, faces: np.ndarray) -> trimesh.Trimesh:
    return trimesh.Trimesh(np.array(vertices), np.array(faces, int), process=False)


def _format_point(point: np.ndarray) -> str:
    return "({:g}, {:g}, {:g})".format(*point)
