"""What it costs to be wrong, for each kind of target."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gbdt.losses.built_in import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Python also asks here for a submodule's name, which must not load every loss.
    if name == "__all__" or name[:1].isupper():
        built_in = import_module("gbdt.losses.built_in")
        names = ["Loss", *built_in.LOSSES]
        if name == "__all__":
            return names
        if name in names:
            return getattr(built_in, name)
    raise AttributeError(f"module 'gbdt.losses' has no attribute {name!r}")
