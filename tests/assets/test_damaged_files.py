"""Whatever is done to a file, reading it gives sound Gaussians or an `InputError` of one line."""

import copy
import gzip

import numpy as np
import pytest
from gaussforge import GaussForge

from real2sim.assets.sources import identify
from real2sim.scene.model import Scene
from real2sim.support.errors import InputError
from tests.assets.drives import nurec_drive, nurec_state
from tests.assets.files import (
    gltf_parts,
    nurec_members,
    sog_members,
    splat_columns,
    spz_bytes,
    write_glb,
    write_ply,
    write_zip,
)
from tests.scenes import random_gaussians

ROUNDS = 100
GAUSSIANS = random_gaussians(5)
ODD_VALUES = [None, -1, 0, 1, 7, 10**9, 10**30, 1e300, -0.5, "", "x", [], {}, [0], [[]], True]


def is_refused(path):
    try:
        content = identify(path).load()
    except InputError as error:
        assert str(error).startswith(f"{path}: ") and "\n" not in str(error)
        return True
    gaussians = content.background if isinstance(content, Scene) else content.gaussians
    assert len(gaussians) and np.isfinite(gaussians.axes()).all() and np.isfinite(gaussians.harmonics).all()
    return False


def damaged(data, random):
    if random.random() < 0.25:
        return data[: random.integers(len(data))]
    changed = np.frombuffer(data, np.uint8).copy()
    # Headers are short, so they get more than their share.
    places = (random.random(random.integers(1, 4)) ** 2 * len(data)).astype(int)
    changed[places] = random.choice([0, 255, ord("0"), ord("9"), random.integers(256)], len(places))
    return changed.tobytes()


def altered(document, random):
    """A copy with one value, at any depth, replaced or removed."""
    parent = document = copy.deepcopy(document)
    while True:
        keys = list(parent) if isinstance(parent, dict) else range(len(parent))
        key = keys[random.integers(len(keys))]
        if not (isinstance(parent[key], dict | list) and parent[key] and random.random() < 0.85):
            break
        parent = parent[key]
    parent[key] = ODD_VALUES[random.integers(len(ODD_VALUES))]
    if random.random() < 0.15:
        del parent[key]
    return document


def ply_as(kind):
    def make(path):
        return GaussForge().convert(write_ply(path, splat_columns(GAUSSIANS)).read_bytes(), "ply", kind)[
            "data"
        ]

    return make


FILES = {
    "plain.ply": ply_as("ply"),
    "compressed.ply": ply_as("compressed.ply"),
    "a.splat": ply_as("splat"),
    "text.ply": lambda path: write_ply(path, splat_columns(GAUSSIANS), encoding="ascii").read_bytes(),
    "street.ply": lambda path: write_ply(
        path, None, vertex_background=splat_columns(GAUSSIANS), vertex_obj_001=splat_columns(GAUSSIANS)
    ).read_bytes(),
    "v1.spz": lambda _: spz_bytes(GAUSSIANS, 1, zipped=False),
    "v3.spz": lambda _: spz_bytes(GAUSSIANS, 3),
    "v4.spz": lambda _: spz_bytes(GAUSSIANS, 4),
    "a.sog": lambda path: write_zip(path, sog_members(GAUSSIANS, 1)).read_bytes(),
    "a.glb": lambda path: write_glb(path, *gltf_parts(GAUSSIANS)).read_bytes(),
}


@pytest.mark.parametrize("name", FILES)
def test_bytes_that_are_cut_or_changed(tmp_path, name):
    path, random, refusals = tmp_path / name, np.random.default_rng(0), 0
    path.write_bytes(whole := FILES[name](path))
    assert not is_refused(path)
    for _ in range(ROUNDS):
        path.write_bytes(damaged(whole, random))
        refusals += is_refused(path)
    assert refusals > ROUNDS / 10


def test_gltf_with_odd_values(tmp_path):
    random = np.random.default_rng(0)
    nodes = [{"children": [1], "scale": [1, 2, 3], "rotation": [0, 0, 0, 1]}, {"mesh": 0}]
    nodes[1]["matrix"] = np.eye(4).ravel().tolist()
    document, data = gltf_parts(GAUSSIANS, nodes)
    paths = (write_glb(tmp_path / "a.glb", altered(document, random), data) for _ in range(2 * ROUNDS))
    assert sum(map(is_refused, paths)) > ROUNDS / 2


@pytest.mark.parametrize(
    ("name", "members"),
    [("a.sog", sog_members(GAUSSIANS, 1)), ("a.sog", sog_members(GAUSSIANS, 2)), ("a.usdz", None)],
    ids=["sog 1", "sog 2", "nurec"],
)
def test_members_with_odd_values(tmp_path, name, members):
    state = {key: value for key, value in nurec_state().items() if "textures" not in key}
    random, members, refusals = np.random.default_rng(0), members or nurec_drive(state), 0
    documents = [key for key in members if key.endswith(".json")]
    for _ in range(ROUNDS):
        key = random.choice([*documents, *documents, "other"])
        if key in documents:
            change = {key: altered(members[key], random)}
        elif name == "a.sog":
            change = {key: damaged(members[key], random) for key in random.choice(list(members)[:-1], 1)}
        elif random.random() < 0.5:
            change = nurec_members(altered(state, random))
        else:
            change = {
                "volume.nurec": gzip.compress(damaged(gzip.decompress(members["volume.nurec"]), random))
            }
        refusals += is_refused(write_zip(tmp_path / name, members | change))
    assert refusals > ROUNDS / 4
