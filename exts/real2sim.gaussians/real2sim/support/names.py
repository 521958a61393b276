"""Names of cameras, actors or outputs, in arguments and in messages."""

from collections.abc import Iterable, Sequence

_SHOWN = 12


def name_list(names: Iterable[str]) -> tuple[str, ...]:
    """Without repeats. A bare string is one name, and not its letters."""
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))


def shortlist(names: Sequence[str]) -> str:
    """For a message of one line."""
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + more or "none"
