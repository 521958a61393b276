import dataclasses

import pytest

from real2sim.scene.materials import Material
from real2sim.stage.changes import (
    AddWall,
    Bend,
    Duplicate,
    Insert,
    Move,
    Remove,
    Retime,
    Rotate,
    SetMaterial,
    SetVelocity,
    TuneMaterial,
    Vector,
)
from real2sim.stage.edit_words import parse_edits
from real2sim.support.errors import InputError


def test_each_verb_and_its_settings_in_order():
    words = """move van_0 left=3.5 z=-1 time=2  rotate van_0 degrees=-15  duplicate van_0  remove move
        duplicate van_0 lengths=2 name=lead standing=yes  velocity lead forward=3.5
        material lead type=foam youngs-modulus=1e7  wall x=30 height=1  wall van_0 forward=1
        bend van_0 left=2 time=1  retime van_0 pace=1.5  material van_0 zone=doors yield_stress=9e4"""
    assert parse_edits(words.split()) == [
        Move("van_0", Vector(left=3.5, z=-1), time=2),
        Rotate("van_0", -15),
        Duplicate("van_0"),
        Remove("move"),
        Duplicate("van_0", Vector(lengths=2), "lead", standing=True),
        SetVelocity("lead", Vector(forward=3.5)),
        SetMaterial("lead", dataclasses.replace(Material.preset("foam"), youngs_modulus=1e7)),
        AddWall(Vector(x=30), height=1),
        AddWall(Vector(forward=1), "van_0"),
        Bend("van_0", Vector(left=2), 1),
        Retime("van_0", pace=1.5),
        TuneMaterial("van_0", {"yield_stress": 9e4}, "doors"),
    ]


def test_insert_tells_an_axis_from_a_height_and_a_file_from_a_setting():
    words = """insert cone.glb x=12 y=1 size=0.7  insert a=b.ply forward=9 up=-Y up=0.5 near=van_0 label=dog
        insert other.usdz left=2 actor=car_1 name=guest degrees=90 time=1 scale=2"""
    assert parse_edits(words.split()) == [
        Insert("cone.glb", Vector(x=12, y=1), size=0.7),
        Insert("a=b.ply", Vector(forward=9, up=0.5), "van_0", label="dog", up="-Y"),
        Insert("other.usdz", Vector(left=2), time=1, degrees=90, name="guest", scale=2, actor="car_1"),
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("insert forward=1", "name a file"),
        ("insert cone.glb size=1", "give at least one of forward="),
        ("insert cone.glb x=1 size=1 scale=2", "not both"),
        ("insert cone.glb x=1 size=0", "size=0: must be above 0"),
        ("mvoe van_0 x=1", "did you mean 'move'"),
        ("move van_0 lfet=1", "move van_0: no setting named 'lfet' .did you mean 'left'"),
        ("move van_0 left=far", "left=far must be a number"),
        ("move van_0 left=nan", "move van_0: left=nan"),
        ("move van_0 left=1 left=2", "left is given twice"),
        ("move van_0", "give at least one of forward="),
        ("move left=1", "name an actor"),
        ("rotate van_0 15", "'15' is neither an edit nor KEY=VALUE .keys: degrees"),
        ("rotate van_0 time=1", "give degrees="),
        ("duplicate van_0 standing=maybe", "yes or no"),
        ("material van_0 zone=front", "give a value to change"),
        ("material van_0 type=sedan yield_stress=5", "name a zone for that"),
        ("bend van_0 left=1", "give the waypoint's time="),
        ("retime van_0 pace=0", "pace=0: must be from 0.05 to 20"),
        ("wall forward=1", "needs an actor"),
        ("remove van_0 x=1", "no setting named 'x'"),
    ],
)
def test_a_slip_is_named(words, message):
    with pytest.raises(InputError, match=message):
        parse_edits(words.split())
