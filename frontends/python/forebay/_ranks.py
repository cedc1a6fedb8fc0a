"""Where a loader's ranks come from: its options, FOREBAY_*, the process group, or the launcher."""

import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from forebay import _native
from forebay._errors import OptionError, RankError


class Ranks(NamedTuple):
    rank: int
    world_size: int


def may_have_group() -> bool:
    """Whether the program has PyTorch's default group, or could yet start it."""
    distributed = sys.modules.get("torch.distributed")
    return distributed is not None and bool(distributed.is_available())


def of_default_group() -> Ranks | None:
    if not (may_have_group() and sys.modules["torch.distributed"].is_initialized()):
        return None
    distributed = sys.modules["torch.distributed"]
    return Ranks(distributed.get_rank(), distributed.get_world_size())


def of_group(group: Any) -> Ranks:
    """Of a ProcessGroup, or a DeviceMesh of one dimension."""
    if hasattr(group, "get_group"):
        group = group.get_group()
    if not hasattr(group, "rank"):
        raise OptionError("process_group: this process is in no such group; give one that it is in")
    return Ranks(group.rank(), group.size())


def of_process() -> Ranks:
    """This process's ranks by its group or launcher, ignoring any loader's options."""
    try:
        return of_default_group() or Ranks(*_native.find_ranks([]))
    except RankError:
        return Ranks(0, 1)


def stated_in(options: Mapping[str, Any]) -> dict[str, str]:
    """Those of `rank` and `world_size` that the options or FOREBAY_* give."""
    stated = {name: os.environ.get(f"FOREBAY_{name.upper()}", "") for name in Ranks._fields}
    if options.get("world_size") == 1:
        stated["rank"] = "0"
    stated |= {name: str(options[name]) for name in stated if options.get(name) is not None}
    return {name: value for name, value in stated.items() if value}


def with_group(options: Mapping[str, Any], group: Ranks | None) -> dict[str, Any]:
    """Adds the stated ranks, or the group's. The engine asks the launcher for any still unset."""
    stated = stated_in(options)
    if group is not None and stated.get("world_size") in (None, str(group.world_size)):
        return {**options, **group._asdict(), **stated}
    return {**options, **stated}
