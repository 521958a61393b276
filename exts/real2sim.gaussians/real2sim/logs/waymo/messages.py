"""The protocol buffers of a v1 frame, with only the fields that are read."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_FIELDS = {
    "Transform": {1: "repeated double transform"},
    "CameraCalibration": {
        1: "int32 name",
        2: "repeated double intrinsic",
        3: "Transform extrinsic",
        4: "int32 width",
        5: "int32 height",
        6: "int32 rolling_shutter_direction",
    },
    "LaserCalibration": {
        1: "int32 name",
        2: "repeated double beam_inclinations",
        3: "double beam_inclination_min",
        4: "double beam_inclination_max",
        5: "Transform extrinsic",
    },
    "Context": {
        1: "bytes name",
        2: "repeated CameraCalibration camera_calibrations",
        3: "repeated LaserCalibration laser_calibrations",
    },
    "CameraImage": {
        1: "int32 name",
        2: "bytes image",
        3: "Transform pose",
        5: "double pose_timestamp",
        6: "double shutter",
        7: "double camera_trigger_time",
        8: "double camera_readout_done_time",
    },
    "RangeImage": {2: "bytes range_image_compressed", 4: "bytes range_image_pose_compressed"},
    "Laser": {1: "int32 name", 2: "RangeImage ri_return1"},
    "Box": {
        1: "double center_x",
        2: "double center_y",
        3: "double center_z",
        4: "double width",
        5: "double length",
        6: "double height",
        7: "double heading",
    },
    "Label": {1: "Box box", 3: "int32 type", 4: "bytes id"},
    "Frame": {
        1: "Context context",
        2: "int64 timestamp_micros",
        3: "Transform pose",
        4: "repeated CameraImage images",
        5: "repeated Laser lasers",
        6: "repeated Label laser_labels",
    },
    "MatrixShape": {1: "repeated int32 dims"},
    # Packed floats look like bytes on the wire, and NumPy takes bytes without a Python float for each.
    "MatrixFloat": {1: "repeated bytes data", 2: "MatrixShape shape"},
}
"""By message and field number. Enums are given as integers, and strings as bytes."""


def _pool() -> descriptor_pool.DescriptorPool:
    """Of our own, so that Waymo's package can be loaded beside it."""
    file = descriptor_pb2.FileDescriptorProto(name="waymo.proto")
    for message, fields in _FIELDS.items():
        described = file.message_type.add(name=message)
        for number, declaration in fields.items():
            *repeated, kind, name = declaration.split()
            typed = {"type_name": f".{kind}"} if kind in _FIELDS else {"type": f"TYPE_{kind.upper()}"}
            label = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
            described.field.add(name=name, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _pool()
Frame = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Frame"))
MatrixFloat = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("MatrixFloat"))
