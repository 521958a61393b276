"""A pickle as inert data. Nothing that it names is imported or called, and its names must be on a list.

`pickle.Unpickler` would not do, even with stand-ins for every name: a few bytes can make it allocate
gigabytes for its memo, or hash a nest of tuples until the stack overflows.
"""

import pickletools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

MAX_STEPS = 1_000_000
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("SHORT_BINUNICODE", "BINUNICODE", "SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "BYTEARRAY8"),
}
_TAKES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}
"""How many values a step takes from the stack. Its other forms take all since the last mark."""


class PickleError(ValueError):
    """Its message goes after a file's name."""


@dataclass(eq=False, repr=False)
class Call:
    """What a pickle asks to have made."""

    name: str
    """Its package and its own name, such as `numpy.dtype`: the modules between differ by version."""
    arguments: Any = ()
    state: Any = None


def parse_pickle(content: bytes, allowed: Collection[str]) -> Any:
    """Numbers, text, bytes, tuples, lists, dicts and `Call`s, from protocols 2 to 5."""
    machine = _Machine(allowed)
    try:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(content)):
            if count > MAX_STEPS:
                raise PickleError(f"has more than the limit of {MAX_STEPS:,} pickled values")
            machine.step(opcode.name, argument)
        return machine.stack.pop()
    except PickleError:
        raise
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError):
        raise PickleError("is truncated, or is not a pickle") from None


class _Machine:
    def __init__(self, allowed: Collection[str]) -> None:
        self.stack: list[Any] = []
        self._allowed = allowed
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def step(self, name: str, argument: Any) -> None:
        stack = self.stack
        match name:
            case _ if name in _LITERALS or name in _CONSTANTS:
                stack.append(_CONSTANTS.get(name, argument))
            case "MEMOIZE" | "BINPUT" | "LONG_BINPUT":
                self._memo[len(self._memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(self._memo[argument])
            case "MARK":
                self._marks.append(len(stack))
            case "EMPTY_LIST" | "EMPTY_DICT":
                stack.append([] if name == "EMPTY_LIST" else {})
            case "EMPTY_TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3" | "TUPLE":
                stack.append(tuple(self._take(name)))
            case "APPEND" | "APPENDS":
                items = self._take(name)
                list.extend(stack[-1], items)
            case "SETITEM" | "SETITEMS":
                items = self._take(name)
                pairs = zip(items[::2], items[1::2], strict=True)
                dict.update(stack[-1], ((key, value) for key, value in pairs if isinstance(key, str)))
            case "GLOBAL":
                stack.append(self._named(*argument.split(" ")))
            case "STACK_GLOBAL":
                stack.append(self._named(stack.pop(-2), stack.pop()))
            case "REDUCE" | "NEWOBJ" if isinstance(stack[-1], tuple):
                stack.append(Call(stack.pop(-2).name, stack.pop()))
            case "BUILD":
                state = stack.pop()
                stack[-1].state = state
            case "PROTO" | "FRAME" | "READONLY_BUFFER" | "STOP":
                pass
            case _:
                raise PickleError(f"is not loaded, as the pickle step {name} is not on the allow-list")

    def _take(self, name: str) -> list[Any]:
        start = len(self.stack) - _TAKES[name] if name in _TAKES else self._marks.pop()
        items = self.stack[start:]
        del self.stack[start:]
        return items

    def _named(self, module: Any, name: Any) -> Call:
        whole = ".".join((module[:100], name[:100]))
        if (short := f"{whole.partition('.')[0]}.{name[:100]}") not in self._allowed:
            raise PickleError(f"is not loaded, as it names {whole!r}, which is not on the allow-list")
        return Call(short)
