import numpy as np
import pytest
from scipy.spatial import KDTree

from real2sim.scene.vehicles.bodywork import USUAL, Style, styles_of
from real2sim.scene.vehicles.parts import Part
from real2sim.scene.vehicles.surface import surface_near

pytest.importorskip("skimage", reason="only reconstruction makes meshes, and Kit lacks scikit-image")
from real2sim.scene.vehicles.mesh import body_mesh

SHAPES = [*USUAL.values(), USUAL[Style.SEDAN].laden(), USUAL[Style.TRUCK].resized(12, 2.5, 3.9)]


@pytest.mark.parametrize("body", SHAPES, ids=lambda body: f"{body.style}-{body.height:.1f}")
def test_a_mesh_is_closed_symmetric_as_large_as_it_says_and_has_every_part(body):
    mesh, parts = body_mesh(body)
    edges = np.concatenate([mesh.triangles[:, pair] for pair in ([0, 1], [1, 2], [2, 0])])
    assert sorted(map(tuple, edges)) == sorted(map(tuple, edges[:, ::-1]))
    a, b, c = mesh.vertices[mesh.triangles.T]
    assert 0.4 < (np.cross(a, b) * c).sum() / 6 / np.prod(body.size) < 0.9
    assert KDTree(mesh.vertices).query(mesh.vertices * (1, -1, 1))[0].max() < 1e-5
    below_mirrors = mesh.vertices[mesh.vertices[:, 2] < body.belt - 0.1]
    size = np.ptp(mesh.vertices[:, 0]), np.ptp(below_mirrors[:, 1]), np.ptp(mesh.vertices[:, 2])
    assert size == pytest.approx(body.size, abs=0.07)

    assert np.array_equal(np.sort(np.concatenate(list(parts.values()))), np.arange(len(mesh.triangles)))
    centre = {part: mesh.vertices[mesh.triangles[rows]].mean(axis=(0, 1)) for part, rows in parts.items()}
    assert centre[Part.HEADLAMPS][0] > 0.4 * body.length and centre[Part.TAIL_LAMPS][0] < -0.4 * body.length
    assert centre[Part.TYRES][2] < 2 * body.wheel_radius < centre[Part.GLASS][2]
    assert centre[Part.UNDERSIDE][2] < centre[Part.PAINT][2] > centre[Part.BUMPERS][2]


def test_the_field_is_the_distance_near_the_surface():
    body = USUAL[Style.VAN]
    outside = np.array([(0.0, 0.0, body.roof + 0.1), (0.0, body.width / 2 + 0.1, 0.75)])
    distances, normals = surface_near(body, outside)
    assert distances == pytest.approx(0.1, abs=0.01)
    assert normals == pytest.approx(np.array([(0, 0, 1), (0, 1, 0)]), abs=0.05)


def test_the_most_particular_word_of_a_label_decides():
    assert styles_of("vehicle.bus.rigid")[0] is Style.BUS
    assert styles_of("box_truck")[0] is Style.TRUCK
    assert styles_of("pickup_truck") == (Style.PICKUP,)
    assert not any(map(styles_of, ["cyclist", "pedestrian", "vehicle.motorcycle", "caravan", ""]))
