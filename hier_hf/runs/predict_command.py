"""`hier-hf predict`: from a model's name and a location to JSON lines, or to a file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..data.public_data import locate
from ..models.common.records import Record
from .asking import QuestionsOnFiles
from .devices import choose_device, is_main_process
from .loading import device_for, load_pipeline
from .predict import checked_options, predict_lines
from .predict_to_file import Output, Prediction
from .prediction_input import PredictionInput
from .progress import Status
from .trained_reading import reading_for


def predict_saved(
    name: str,
    location: str,
    overrides: Mapping[str, Any],
    device: str | None,
    options: Record,
    output: Output | None,
    backend: str = "torch",
    questions: Sequence[str] = (),
) -> Iterator[Record]:
    """The results as they come; or with `output`, none, once that is written. `questions` are put to the files."""
    recipe, reading = reading_for(name, overrides, with_labels=False)
    found = locate(location)
    choose_device(device_for(backend, device))  # It joins the processes, of which only the first checks the output.
    if output is not None:
        output.check_free(found)
    pipe = load_pipeline(name, device, backend, recipe.model)
    pipe.tell_progress = Status() if is_main_process() else None
    given, options = (recipe.task, pipe.model.config, found, reading), checked_options(pipe, options)
    source = QuestionsOnFiles(*given, questions) if questions else PredictionInput(*given)
    if output is None:
        return predict_lines(pipe, source, options)
    Prediction(name, pipe, source, options).write(output)
    return iter(())
