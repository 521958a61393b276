"""The classes of tracks, whatever a data set calls them."""

import re


def label_of(text: str) -> str:
    """A data set's name for a class as a `Track.label`: its words in lower case, joined by `_`."""
    return "_".join(re.findall(r"[^\W\d_]+", text.lower())) or "misc"
