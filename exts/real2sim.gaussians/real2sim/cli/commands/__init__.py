"""The commands. Each turns words into arguments, calls one public function, and describes the result."""

from importlib import import_module

# Importing a module registers its commands, and the help lists them in this order.
for _group in (
    "reconstructing",
    "editing",
    "crashing",
    "rendering",
    "exporting",
    "scenarios",
    "converting",
    "diagnosing",
):
    import_module(f"{__name__}.{_group}")
