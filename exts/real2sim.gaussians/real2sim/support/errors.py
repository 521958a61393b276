"""The errors that a user is meant to read."""

import difflib
from collections.abc import Iterable

from real2sim.support.names import shortlist


class InputError(ValueError):
    """A file, name or value that the user gave is wrong. The message is one line naming it and the cause."""


def unknown_name(kind: str, name: str, known: Iterable[str], where: object) -> InputError:
    """The error for a `name` of some `kind` (actor, camera) that `where` does not have."""
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return InputError(f"{where}: no {kind} named {name!r} ({hint}it has: {shortlist(names)})")
