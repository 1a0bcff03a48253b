"""Bringing nets that exist already to the device and seed that a script has since chosen."""

from collections.abc import Callable
from dataclasses import replace

from wmmd_caffe_compat.net.stepwise import Stepwise

from .mode import ModeWatch


class Placement:
    """The engines of one net, or of one solver, which move together before their next pass."""

    def __init__(self, after_move: Callable[[], None] = lambda: None) -> None:
        self.engines: list[Stepwise] = []
        self._mode, self._after_move = ModeWatch(), after_move

    def follow_mode(self) -> None:
        device, context = self._mode.new_device(), self.engines[0].module.context
        if (seed := self._mode.new_seed()) is not None:
            context.start_stream("script", seed)
        if device is None or device == context.options.device:
            return
        context.options = replace(context.options, device=device)
        for engine in self.engines:
            engine.params.synchronize()
            engine.module.stack.to(device)
        if cem := context.state.cem:
            cem.to(device)
            cem.pseudo_labels = cem.pseudo_labels.cpu()  # where the data layer looks them up
        self._after_move()
