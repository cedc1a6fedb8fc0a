"""What the user's transform is given of a sample: its image, or all of it."""

from __future__ import annotations

import sys
from functools import cached_property
from typing import Any

import numpy
import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from forebay._errors import OptionError
from forebay._transforms import Transform, is_torchvisions, moves_masks, wants_image
from forebay.torch._computed.packing import Part, unpack


def _is_of(module: str, name: str, value: Any) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _is_picture(value: Any) -> bool:
    return _is_of("PIL.Image", "Image", value)


def _may_be_image(value: Any) -> bool:
    is_array = isinstance(value, torch.Tensor | numpy.ndarray)
    return _is_picture(value) or (is_array and value.ndim > 1)


class OnSample:
    """Makes what the user gets of a record's parts."""

    def __init__(self, transform: Transform | None) -> None:
        self._transform = transform
        self._is_torchvisions = is_torchvisions(transform)
        self._moves_masks = moves_masks(transform)

    @cached_property
    def _wants_image(self) -> bool:
        return self._transform is not None and wants_image(self._transform)

    def __call__(self, parts: tuple[Part, Part]) -> Any:
        sample = unpack(*parts)
        if self._transform is None:
            return sample
        members, structure = tree_flatten(sample)
        is_marked = any(_is_of("torchvision.tv_tensors", "TVTensor", each) for each in members)
        is_for_image = self._is_torchvisions or (
            any(map(_is_picture, members)) and self._wants_image
        )
        if not is_for_image or (is_marked and self._moves_masks):
            return self._transform(sample)
        places = [place for place, member in enumerate(members) if _may_be_image(member)]
        if len(places) != 1:
            raise OptionError(
                f"transform: it takes one image, and a sample has {len(places)} images and arrays; "
                "give a function of the whole sample, or mark masks and boxes as torchvision's "
                "tv_tensors for its v2 transforms"
            )
        members[places[0]] = self._transform(members[places[0]])
        return tree_unflatten(members, structure)
