"""The parts of DGP's protocol buffers that are used. In their JSON, a zero or empty value may be left out."""

from typing import Annotated, Self

from pydantic import AwareDatetime, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from real2sim.logs.records import Number, Positive, Side, Text, poses_of, unit
from real2sim.support.arrays import Array
from real2sim.support.parsing import Record

BOXES_3D = 1
"""The type of annotation."""


class _Message(Record):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, loc_by_alias=False)


class _Vector(_Message):
    x: Number = 0.0
    y: Number = 0.0
    z: Number = 0.0


class _Quaternion(_Message):
    qw: Number = 0.0
    qx: Number = 0.0
    qy: Number = 0.0
    qz: Number = 0.0

    @model_validator(mode="after")
    def _is_unit(self) -> Self:
        unit((self.qw, self.qx, self.qy, self.qz))
        return self


class Pose(_Message):
    rotation: _Quaternion
    translation: _Vector = Field(default_factory=_Vector)

    def matrix(self) -> Array:
        turn, shift = self.rotation, self.translation
        return poses_of((turn.qw, turn.qx, turn.qy, turn.qz), (shift.x, shift.y, shift.z))


class Intrinsics(_Message):
    fx: Number = 0.0
    fy: Number = 0.0
    cx: Number = 0.0
    cy: Number = 0.0
    fisheye: int = 0
    k1: Number = 0.0
    k2: Number = 0.0
    k3: Number = 0.0
    k4: Number = 0.0
    k5: Number = 0.0
    k6: Number = 0.0
    p1: Number = 0.0
    p2: Number = 0.0
    xi: Number = 0.0
    alpha: Number = 0.0
    w: Number = 0.0
    equirectangular: int = 0


class Calibration(_Message):
    names: list[Text]
    intrinsics: list[Intrinsics]
    extrinsics: list[Pose]

    @model_validator(mode="after")
    def _are_as_many(self) -> Self:
        if not len(self.names) == len(self.intrinsics) == len(self.extrinsics):
            raise ValueError("needs as many intrinsics and extrinsics as names")
        return self


class Reading(_Message):
    filename: Text
    pose: Pose
    """`world_from_sensor`."""
    annotations: dict[int, Text] = Field(default_factory=dict)


class Image(Reading):
    width: Side
    height: Side


class PointCloud(Reading):
    point_format: list[Text] = Field(default_factory=list)


class _Content(_Message):
    image: Image | None = None
    point_cloud: PointCloud | None = None


class _Id(_Message):
    name: Text = ""
    timestamp: AwareDatetime


class Datum(_Message):
    id: _Id
    key: Text
    datum: _Content


class Sample(_Message):
    id: _Id
    calibration_key: Text
    datum_keys: list[Text]


class Scene(_Message):
    samples: Annotated[list[Sample], Field(min_length=1)]
    data: list[Datum]
    ontologies: dict[int, Text] = Field(default_factory=dict)


class _Box(_Message):
    pose: Pose
    length: Positive
    width: Positive
    height: Positive


class _Annotation(_Message):
    class_id: int = 0
    instance_id: int = 0
    box: _Box


class Annotations(_Message):
    annotations: list[_Annotation] = Field(default_factory=list)


class _Class(_Message):
    id: int = 0
    name: Text


class Ontology(_Message):
    items: list[_Class]


class _Split(_Message):
    filenames: list[Text] = Field(default_factory=list)


class Dataset(_Message):
    scene_splits: dict[str, _Split]
