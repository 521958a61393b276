"""Meshes in each format, as Gaussians."""

import json

import numpy as np
import pytest
import trimesh
from pxr import Sdf, Usd, UsdGeom, UsdShade, UsdUtils
from scipy.spatial.transform import Rotation

from real2sim import InputError, open_renderer
from real2sim.assets.meshes import load_mesh_file
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import rigid
from real2sim.scene.snapshot import Placed, Snapshot
from tests.assets.models import BLUE, GREEN, RED, SQUARE, WHITE, Gltf, colours_at, few_samples, quartered  # noqa: F401

OBJ = (
    "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
    "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl my paint\nf 1/1 2/2 3/3 4/4\n"
)
MTL = "newmtl my paint\nKd 0 0 0\nmap_Kd a.png\n"


def load(path, **options):
    return load_mesh_file(path, **options).gaussians


def bounds(gaussians):
    return np.array([gaussians.means.min(axis=0), gaussians.means.max(axis=0)])


def normals(gaussians):
    return gaussians.axes()[:, :, 2] / gaussians.scales[:, 2:]


def obj(folder, text=OBJ, library=MTL, alpha=255):
    (folder / "a.png").write_bytes(quartered(alpha))
    (folder / "a.mtl").write_bytes(library.encode())
    (folder / "a.obj").write_bytes(text.encode())
    return folder / "a.obj"


def usd(folder, texture="./a.png", alpha=255):
    """The square in centimetres, with its texture coordinates in a primvar that the material names."""
    (folder / "a.png").write_bytes(quartered(alpha))
    stage, types = Usd.Stage.CreateNew(str(folder / "a.usda")), Sdf.ValueTypeNames
    mesh = UsdGeom.Mesh.Define(stage, "/Sign/Face")
    mesh.CreatePointsAttr(100 * SQUARE)
    mesh.CreateFaceVertexCountsAttr([4])
    mesh.CreateFaceVertexIndicesAttr([0, 1, 2, 3])
    uvs = UsdGeom.PrimvarsAPI(mesh).CreatePrimvar("map1", types.TexCoord2fArray, "faceVarying")
    uvs.Set(SQUARE[::-1, :2].copy())
    uvs.SetIndices([3, 2, 1, 0])
    material = UsdShade.Material.Define(stage, "/Sign/Paint")
    surface, picture, reader = (UsdShade.Shader.Define(stage, f"/Sign/Paint/{name}") for name in "abc")
    for shader, kind in (
        (surface, "PreviewSurface"),
        (picture, "UVTexture"),
        (reader, "PrimvarReader_float2"),
    ):
        shader.CreateIdAttr(f"Usd{kind}")
    name = material.CreateInput("primvar", types.String)
    name.Set("map1")
    reader.CreateInput("varname", types.String).ConnectToSource(name)
    picture.CreateInput("st", types.Float2).ConnectToSource(reader.CreateOutput("result", types.Float2))
    picture.CreateInput("file", types.Asset).Set(texture)
    surface.CreateInput("diffuseColor", types.Color3f).ConnectToSource(
        picture.CreateOutput("rgb", types.Float3)
    )
    surface.CreateInput("opacity", types.Float).ConnectToSource(picture.CreateOutput("a", types.Float))
    material.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", types.Token))
    UsdShade.MaterialBindingAPI.Apply(mesh.GetPrim()).Bind(material)
    stage.Save()
    return folder / "a.usda"


def usdz(folder, **options):
    UsdUtils.CreateNewUsdzPackage(str(usd(folder, **options)), str(folder / "a.usdz"))
    (folder / "a.png").unlink()
    return folder / "a.usdz"


def gltf(folder, alpha=255, name="a.gltf"):
    model = Gltf(quartered(alpha))
    model.material["alphaMode"] = "MASK"
    return model.save(folder / name)


def glb(folder, **options):
    return gltf(folder, name="a.glb", **options)


@pytest.mark.parametrize("write", [gltf, glb, obj, usd, usdz])
def test_every_format_shows_its_texture_the_right_way_up_with_its_cut_out(tmp_path, write):
    file = load_mesh_file(write(tmp_path, alpha=0))
    assert (file.up, colours_at(file.gaussians)) == ("y", [RED, GREEN, BLUE, None])
    np.testing.assert_allclose(bounds(file.gaussians), [(0, 0, 0), (1, 1, 0)], atol=0.02)
    np.testing.assert_allclose(normals(file.gaussians)[:, 2], 1, atol=1e-5)


def test_size_is_the_longest_side_and_up_overrides_the_format(tmp_path):
    trimesh.creation.box((1, 4, 2)).export(tmp_path / "box.obj")
    file = load_mesh_file(tmp_path / "box.obj", size=0.7, up="z")
    assert file.up == "z"
    np.testing.assert_allclose(np.ptp(file.gaussians.means, axis=0), (0.175, 0.7, 0.35), atol=1e-4)


def test_a_ball_is_opaque_from_all_round_and_has_its_true_depth(tmp_path, monkeypatch):
    monkeypatch.setattr("real2sim.assets.meshes.sampling.SAMPLES", 150_000)
    trimesh.creation.icosphere(4, 0.5).export(tmp_path / "ball.glb")
    ball, lens = Snapshot((Placed(load(tmp_path / "ball.glb")),)), Lens(240, 240, 300, 300, 120, 120)
    rays = np.dstack([(lens.pixel_centres() - 120) / 300, np.ones((240, 240))])
    lengths = np.square(rays).sum(axis=2)
    inside = 1.5**2 - lengths * (1.5**2 - 0.5**2)
    truth, renderer = (1.5 - np.sqrt(inside.clip(min=0))) / lengths, open_renderer("cpu")
    for turn in Rotation.random(3, np.random.default_rng(0)):
        frame = renderer.render(ball, View(lens, rigid(turn) @ rigid(translation=(0, 0, -1.5))), labels=True)
        assert frame.alpha[inside > 0.02].min() > 0.97 and frame.alpha[inside < -0.03].max() < 0.1
        assert np.abs(frame.depth - truth)[inside > 0.1].max() < 0.03


def test_discs_are_small_only_at_edges(tmp_path):
    gaussians = load(gltf(tmp_path))
    clearance = np.abs((gaussians.means[:, :2] + 0.25) % 0.5 - 0.25).min(axis=1)
    assert gaussians.scales[clearance < 0.02, 0].max() < gaussians.scales[clearance > 0.2, 0].min() / 2


def test_a_decal_hides_what_is_just_under_it(tmp_path):
    text = OBJ + "v 0 0 .002\nv 1 0 .002\nv 1 1 .002\nv 0 1 .002\nusemtl decal\nf -4 -3 -2 -1\nv 0 0 0\n"
    assert colours_at(load(obj(tmp_path, text, MTL + "newmtl decal\nKd 0 1 0\n"))) == [GREEN] * 4


def test_gltf_colours_multiply_in_linear_light_and_blend_only_when_asked(tmp_path):
    model = Gltf()
    model.material["pbrMetallicRoughness"]["baseColorFactor"] = [0.5, 1, 1, 0.4]
    model.primitive["attributes"]["COLOR_0"] = model.add(np.uint8([(255, 55, 255, 255)] * 4), normalized=True)
    solid = load(model.save(tmp_path / "a.glb"))
    assert colours_at(solid)[3] == (188, 128, 255) and solid.opacities.min() == 1
    model.material["alphaMode"] = "BLEND"
    view = View(Lens(40, 40, 200, 200, 20, 20), rigid(translation=(0.25, 0.25, -1)))
    glass = Snapshot((Placed(load(model.save(tmp_path / "a.glb"))),))
    assert open_renderer("cpu").render(glass, view, labels=True).alpha == pytest.approx(0.4, abs=0.05)


@pytest.mark.parametrize(
    ("transform", "wrap", "expected"),
    [
        ({"offset": [0.5, 0]}, 10497, [GREEN, RED, WHITE, BLUE]),
        ({"offset": [0.5, 0]}, 33071, [GREEN, GREEN, WHITE, WHITE]),
        ({"offset": [1, 0]}, 33648, [GREEN, RED, WHITE, BLUE]),
        ({"rotation": np.pi / 2}, 10497, [BLUE, RED, WHITE, GREEN]),
    ],
)
def test_gltf_texture_transforms_and_wrapping(tmp_path, transform, wrap, expected):
    model = Gltf()
    model.mapping["extensions"] = {"KHR_texture_transform": transform}
    model.json |= {"samplers": [{"wrapS": wrap}], "textures": [{"source": 0, "sampler": 0}]}
    assert colours_at(load(model.save(tmp_path / "a.glb"))) == expected


def test_gltf_nodes_nest_and_a_mirrored_strip_still_faces_outward(tmp_path):
    model = Gltf()
    model.primitive |= {"mode": 5, "indices": model.add(np.uint8([[0], [1], [3], [2]]))}
    model.json["nodes"] = [{"translation": [0, 0, 5], "children": [1]}, {"mesh": 0, "scale": [-2, 1, 1]}]
    gaussians = load(model.save(tmp_path / "a.glb"))
    np.testing.assert_allclose(bounds(gaussians), [(-2, 0, 5), (0, 1, 5)], atol=0.03)
    np.testing.assert_allclose(normals(gaussians)[:, 2], 1, atol=1e-5)


def test_a_sparse_accessor_replaces_rows(tmp_path):
    model = Gltf()
    model.add(np.uint8([[2], [3]]))
    model.add(3 * SQUARE[2:])
    rows, corners = model.json["accessors"][-2:]
    model.json["accessors"][0]["sparse"] = {"count": 2, "indices": rows, "values": corners}
    np.testing.assert_allclose(bounds(load(model.save(tmp_path / "a.glb"))), [(0, 0, 0), (3, 3, 0)], atol=0.1)
    model.json["accessors"][0]["count"] = 3
    with pytest.raises(InputError, match="replaces a row that it does not have"):
        load(model.save(tmp_path / "a.glb"))


def test_a_skin_follows_its_joints_as_their_animation_starts(tmp_path):
    model = Gltf()
    model.primitive["attributes"] |= {
        "JOINTS_0": model.add(np.uint8([(0, 0, 0, 0)] * 2 + [(1, 0, 0, 0)] * 2)),
        "WEIGHTS_0": model.add(np.float32([(1, 0, 0, 0)] * 4)),
    }
    binding = np.float32([np.eye(4).ravel(), rigid(translation=(0, -1, 0)).T.ravel()])
    sampler = {
        "input": model.add(np.float32([[0], [1]])),
        "output": model.add(np.float32([(0, 3, 0), (0, 9, 0)])),
    }
    model.json |= {
        "nodes": [
            {"mesh": 0, "skin": 0, "translation": [7, 0, 0]},
            {"children": [2]},
            {"translation": [0, 1, 0]},
        ],
        "scenes": [{"nodes": [0, 1]}],
        "skins": [{"joints": [1, 2], "inverseBindMatrices": model.add(binding)}],
        "animations": [
            {
                "samplers": [sampler],
                "channels": [{"sampler": 0, "target": {"node": 2, "path": "translation"}}],
            }
        ],
    }
    np.testing.assert_allclose(
        bounds(load(model.save(tmp_path / "a.glb"))), [(0, 0, 0), (1, 3, 0)], atol=0.03
    )


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " # note\n\n  ").replace(" 0 ", "\t0  "),
        lambda text: (
            text.replace("a.png", "-bm 1 -clamp on .\\A.PNG")
            .replace("map_Kd", "MAP_KD")
            .replace("2/2 ", "2/2 \\\n")
        ),
    ],
)
def test_obj_as_other_tools_save_it(tmp_path, saved):
    assert colours_at(load(obj(tmp_path, saved(OBJ), saved(MTL)))) == [RED, GREEN, BLUE, WHITE]


def test_obj_vertex_colours_and_an_opacity_map(tmp_path):
    text = "".join(f"{line} 0 0 1\n" if line.startswith("v ") else f"{line}\n" for line in OBJ.splitlines())
    assert colours_at(load(obj(tmp_path, text, "newmtl my paint\nmap_d a.png", 0))) == [BLUE] * 3 + [None]


def test_usd_shapes_instances_and_what_is_hidden(tmp_path):
    (tmp_path / "a.usda").write_text("""#usda 1.0
        (upAxis = "Z"; metersPerUnit = 1)
        def PointInstancer "Row" {
            rel prototypes = </Row/Parts/Post>
            int[] protoIndices = [0, 0]
            point3f[] positions = [(0, 0, 0), (3, 0, 0)]
            over "Parts" {
                def Cylinder "Post" {
                    token axis = "Y"
                    double radius = 0.5
                    color3f[] primvars:displayColor = [(0, 0, 1)]
                    double3 xformOp:translate = (0, 0, 1)
                    token[] xformOpOrder = ["xformOp:translate"]
                }
            }
        }
        def Cube "Guide" { token purpose = "guide"; double size = 20; }
        def Sphere "Gone" { token visibility = "invisible"; double radius = 20; }""")
    file = load_mesh_file(tmp_path / "a.usda")
    assert file.up == "z" and np.allclose(file.gaussians.colours(), (0, 0, 1), atol=1e-3)
    np.testing.assert_allclose(bounds(file.gaussians), [(-0.5, -1, 0.5), (3.5, 1, 1.5)], atol=0.01)


@pytest.mark.parametrize("name", ["../a.png", "{}/a.png", "link.png", "https://elsewhere.invalid/a.png"])
def test_a_texture_outside_the_folder_is_not_followed(tmp_path, caplog, name):
    (folder := tmp_path / "model").mkdir()
    (tmp_path / "a.png").write_bytes(quartered())
    (folder / "link.png").symlink_to(tmp_path / "a.png")
    name, model = name.format(tmp_path), Gltf()
    model.json["images"] = [{"uri": name}]
    for path in (
        model.save(folder / "a.glb"),
        obj(folder, library=MTL.replace("a.png", name)),
        usd(folder, name),
    ):
        caplog.clear()
        assert len(set(colours_at(load(path)))) == 1
        assert "is not followed" in caplog.text


def test_a_buffer_is_read_only_from_the_folder(tmp_path):
    model = Gltf()
    (folder := tmp_path / "model").mkdir()
    for place in (tmp_path, folder):
        (place / "my data.bin").write_bytes(model.data)
    assert colours_at(load(model.save(folder / "a.gltf", "my%20data.bin")))[0] == RED
    with pytest.raises(InputError, match="outside its folder"):
        load(model.save(folder / "a.gltf", "..%2Fmy%20data.bin"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.json["accessors"][2].update(count=10**9), "limit of 5,000,000 triangles"),
        (lambda model: model.json["accessors"][0].update(count=10**9), "claims 1,000,000,000"),
        (
            lambda model: model.json.update(extensionsRequired=["KHR_draco_mesh_compression"]),
            "compressed with",
        ),
        (lambda model: model.json["asset"].update(version="1.0"), "only 2 is read"),
        (lambda model: model.json["nodes"][0].update(children=[0]), "in its scene twice"),
        (lambda model: model.primitive.update(mode=0), "no triangles"),
        (lambda model: model.material.update(alphaMode="MASK", alphaCutoff=2), "wholly transparent"),
    ],
)
def test_what_cannot_be_drawn_is_refused(tmp_path, change, message):
    change(model := Gltf())
    with pytest.raises(InputError, match=message):
        load(model.save(tmp_path / "a.glb"))


def leaves(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from leaves(value)


@pytest.mark.parametrize("write", [gltf, glb, obj, usd])
def test_a_damaged_file_gives_gaussians_or_a_message(tmp_path, monkeypatch, write):
    monkeypatch.setattr("real2sim.assets.meshes.sampling.SAMPLES", 100)
    random, whole, refused = np.random.default_rng(0), (path := write(tmp_path)).read_bytes(), 0
    for trial in range(100):
        data = bytearray(whole[: random.integers(len(whole))] if trial % 5 == 0 else whole)
        if write is gltf and trial % 5:
            places = list(leaves(document := json.loads(whole)))
            node, key = places[random.integers(len(places))]
            node[key] = (-1, 1, 1e300, 2**70, None, "x", [], {}, [0, 0])[random.integers(9)]
            data = json.dumps(document).encode()
        elif data:
            data[random.integers(len(data))] = random.choice(list(b"0179-/ e\n\xff"))
        path.write_bytes(data)
        try:
            assert np.isfinite(load(path).axes()).all()
        except InputError as error:
            refused += 1
            assert str(tmp_path) in str(error) and "\n" not in str(error)
    assert 0 < refused < 100


@pytest.mark.parametrize("name", ["kenney/cone.glb", "kenney/sedan.glb"])
def test_the_samples_have_the_bounds_that_trimesh_finds(shared_data, name):
    path = shared_data / "splats/mesh" / name
    np.testing.assert_allclose(bounds(load(path)), trimesh.load(path).bounds, atol=0.03)
