"""JSON as pydantic models, or one line that names the first key at fault. Only readers import this."""

import json
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from real2sim.support.errors import InputError

_T = TypeVar("_T")


class Record(BaseModel):
    """The part of a file that we use. Keys that it does not name are passed over."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


def parsed(data: bytes, kind: type[_T], where: object) -> _T:
    """Another tool's JSON as a `kind`. A name in it that is not UTF-8 does no harm."""
    return checked(parse_json(data.decode("utf-8-sig", "replace"), where), kind, where)


def parse_json(text: str | bytes, where: object) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: is truncated, or is not JSON ({error})") from None


def checked(value: Any, kind: Any, where: object) -> Any:
    """`value` as a `kind`, which is a `Record` or any other type that pydantic knows."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
        key, cause = " ".join(key.removeprefix(".").split())[:200], fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "tuple_type":
            cause = "must be a list, as in [a, b, ...]"
        if not isinstance(fault["input"], dict | list | bytes):
            cause += f" (found {fault['input']!r:.40})"
        raise InputError(": ".join(filter(None, (str(where), key, cause)))) from None


@cache
def _adapter(kind: type) -> TypeAdapter:
    return TypeAdapter(kind)
