"""Which input axes a net lets vary, found by asking its layers to reshape."""

import itertools
from dataclasses import dataclass

from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.layers import Shape
from wmmd_caffe_compat.layers.stock.recurrent import Recurrent
from wmmd_caffe_compat.net.module import NetModule

MAX_TRIES = 100
Shapes = dict[int, Shape]  # by value


@dataclass(frozen=True)
class FreeAxis:
    name: str
    places: dict[int, int]  # for each input that has it, the axis
    step: int  # a growth that the net accepts


def declared(net: NetModule) -> Shapes:
    return {value: net.shapes[value] for value in net.inputs.values()}


def resized(shapes: Shapes, axis: FreeAxis, size: int | None = None) -> Shapes:
    """With `axis` at `size`, or else one step larger."""
    changed = {value: list(shape) for value, shape in shapes.items()}
    for value, place in axis.places.items():
        changed[value][place] = size or changed[value][place] + axis.step
    return {value: tuple(shape) for value, shape in changed.items()}


def shapes_at(net: NetModule, shapes: Shapes) -> list[Shape] | None:
    """Every value's shape for those inputs, or None if the net refuses them."""
    original = declared(net)
    try:
        net.reshape(shapes)
    except InputError:
        return None
    found = list(net.shapes)
    net.reshape(original)
    return found


def free_axes(net: NetModule, with_image_size: bool = True) -> list[FreeAxis]:
    shapes = declared(net)
    if not shapes:
        return []
    (lead, shape), *others = shapes.items()
    names = {0: "steps", 1: "batch"} if net.graph.of_kind(Recurrent) else {0: "batch"}
    if with_image_size and len(shape) == 4:
        names |= {2: "height", 3: "width"}
    found: list[FreeAxis] = []
    for index, name in ((index, name) for index, name in names.items() if index < len(shape)):
        choices = []
        for value, other in others:
            taken = {axis.places.get(value) for axis in found}
            fitting = [x for x, size in enumerate(other) if size == shape[index] and x not in taken]
            choices.append([*sorted(fitting, key=lambda x: x != index), None])
        # An odd step also tries the rounding in pooling; the others suit nets that need multiples.
        steps = (37, 32, 64) if index > 1 else (1, shape[index])
        for picks, step in itertools.islice(
            ((picks, step) for picks in itertools.product(*choices) for step in steps), MAX_TRIES
        ):
            places = {
                value: x for (value, _), x in zip(others, picks, strict=True) if x is not None
            }
            axis = FreeAxis(name, {lead: index, **places}, step)
            if shapes_at(net, resized(shapes, axis)):
                found.append(axis)
                break
    return found


def trial_shapes(net: NetModule, axes: list[FreeAxis]) -> list[Shapes]:
    """The declared size at a small batch, and then every free axis larger."""
    small = declared(net)
    for axis in axes:
        if axis.name == "batch" and shapes_at(net, smaller := resized(small, axis, axis.step)):
            small = smaller
    large = small
    for axis in axes:
        if shapes_at(net, larger := resized(large, axis)):
            large = larger
    return [small, large]


def symbolic(net: NetModule, axes: list[FreeAxis], value: int) -> list[int | str]:
    """A value's shape, with names for the sizes that vary."""
    dims: list[int | str] = list(net.shapes[value])
    for axis in axes:
        lead, place = next(iter(axis.places.items()))
        size = net.shapes[lead][place]
        sizes = [size + axis.step, size + 9 * axis.step]
        probes = [(x, shapes_at(net, resized(declared(net), axis, x))) for x in sizes]
        for index, base in enumerate(net.shapes[value]):
            seen = [(size, base), *((x, shapes[value][index]) for x, shapes in probes if shapes)]
            if any(result != base for _, result in seen):
                # Equal at these sizes does not prove an image's height equal at all sizes.
                follows = value in axis.places or (place < 2 and all(x == y for x, y in seen))
                dims[index] = axis.name if follows else f"{net.graph.names[value]}_{index}"
    return dims
