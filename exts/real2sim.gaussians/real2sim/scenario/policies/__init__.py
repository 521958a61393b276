"""The built-in policies, and the loading of others. Only the command line and the API name those."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from importlib import import_module, util
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from real2sim.scenario.format import BuiltIn
from real2sim.support.errors import InputError, unknown_name

Policy = Callable[..., Any]
"""It takes an observation and returns an action. A class is made anew for each run, without arguments."""

_BUILT_IN = {BuiltIn.REPLAY: "replay", BuiltIn.AEB: "Aeb"}


def whole_name(name: str) -> str:
    """The same from any folder, as far as it can be."""
    if name.strip().lower() in list(BuiltIn):
        return name.strip().lower()
    home, _, attribute = name.rpartition(":")
    if not (home and attribute):
        hint = unknown_name("built-in policy", name, map(str, BuiltIn), "--policy")
        raise InputError(f"{hint}; name your own as FILE.py:NAME or MODULE:NAME")
    beside = Path(f"{home}.py")
    file = Path(home) if home.lower().endswith(".py") else beside if beside.is_file() else None
    return f"{file.absolute()}:{attribute}" if file else name


def load_policy(name: str) -> Policy:
    """Of a `whole_name`. A file's folder joins the path, so that it can import what lies beside it."""
    if name in list(BuiltIn):
        return getattr(import_module(f"{__name__}.{name}"), _BUILT_IN[BuiltIn(name)])
    home, _, attribute = name.rpartition(":")
    if home.lower().endswith(".py") and not Path(home).is_file():
        raise InputError(f"{home}: no such file, for the policy")
    try:
        policy = resolve_name(
            f"{_imported(Path(home)) if home.lower().endswith('.py') else home}:{attribute}"
        )
    except (Exception, SystemExit) as error:
        raise InputError(f"policy {name}: cannot be loaded ({type(error).__name__}: {error})") from None
    if not callable(policy):
        raise InputError(f"policy {name}: is no function, class or other callable")
    return policy


def name_of(policy: Policy) -> str:
    """By which the command line would know it, if it can be imported."""
    named = policy if hasattr(policy, "__qualname__") else type(policy)
    file = getattr(sys.modules.get(named.__module__), "__file__", None)
    return f"{file if named.__module__ == '__main__' and file else named.__module__}:{named.__qualname__}"


def source_digest(policy: Policy) -> str:
    """Of the file that defines it."""
    file = getattr(inspect.getmodule(policy) or inspect.getmodule(type(policy)), "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).hexdigest() if file and Path(file).is_file() else ""


def _imported(file: Path) -> str:
    """The name of its module."""
    name = f"real2sim_policy_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = util.spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.path.append(str(file.parent))
        module = sys.modules[name] = util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return name
