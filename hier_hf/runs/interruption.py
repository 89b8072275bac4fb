"""Ctrl-C and SIGTERM during training: a checkpoint first, and then the end."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from transformers import Trainer, TrainerCallback

logger = logging.getLogger("hier_hf")

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(KeyboardInterrupt):
    """`status` is what a shell gives a process that the signal ends."""

    def __init__(self, step: int, number: int) -> None:
        super().__init__(f"Stopped at step {step}, with a checkpoint.")
        self.status = 128 + number


class _SaveAndStop(TrainerCallback):
    def __init__(self, trainer: Trainer) -> None:
        self.accelerator, self.signal, self.is_stopping = trainer.accelerator, 0, False

    def on_signal(self, number: int, frame: Any) -> None:
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = number
        logger.warning("Stopping after this step, with a checkpoint. Ctrl-C again stops at once.")

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # After an epoch's last step comes its evaluation, which a run that resumed here would never make.
        if not float(state.epoch).is_integer():
            self.on_epoch_end(args, state, control)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self.signal:
            self.accelerator.set_trigger()
        if self.accelerator.check_trigger() and not control.should_training_stop:
            control.should_save = self.is_stopping = True

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self.is_stopping:
            raise Interrupted(state.global_step, self.signal or signal.SIGTERM)


@contextmanager
def saving_when_stopped(trainer: Trainer) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # Only that one gets signals.
        yield
        return
    trainer.add_callback(callback := _SaveAndStop(trainer))
    before = {number: signal.signal(number, callback.on_signal) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if callback.signal:  # It came in the last step.
        raise Interrupted(trainer.state.global_step, callback.signal)
