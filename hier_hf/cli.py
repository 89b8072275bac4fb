"""The `hier-hf` command. The package is imported inside the commands, so that `--help` does not wait for torch."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer(
    help="Train, evaluate and run hierarchical text models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_DATA_HELP = "a file, a folder or a Hub data set id"
RecipeName = Annotated[str, typer.Argument(metavar="RECIPE", help="A packaged recipe, or a YAML file.")]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A ready-made model's name, a folder or a Hub id.")]
Data = Annotated[str, typer.Argument(metavar="DATA", help=f"The records: {_DATA_HELP}; - is standard input.")]
Out = Annotated[Path, typer.Option("--out", help="The folder to write.")]
Train = Annotated[str | None, typer.Option("--train", help=f"Training data: {_DATA_HELP}.")]
Validation = Annotated[str | None, typer.Option("--validation", help="Without it, a share of training is held out.")]
Test = Annotated[str | None, typer.Option("--test", help="Data that is scored once, at the end.")]
Backbone = Annotated[str | None, typer.Option("--backbone", help="The pretrained encoder: a Hub id or a folder.")]
Device = Annotated[str | None, typer.Option("--device", help="cpu, cuda or mps; an accelerator if there is one.")]
From = Annotated[str | None, typer.Option("--from", metavar="MODEL", help="Fine-tune a ready-made or saved model.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting; repeatable.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on from the last checkpoint in --out.")]
Skip = Annotated[bool, typer.Option("--skip-invalid", help="Go on past bad records, and report them.")]


def _recipe_command(name: str, summary: str) -> None:
    """`train` and `compare` take the same options."""

    @app.command(name, help=summary)
    def command(
        recipe: RecipeName,
        out: Out,
        train: Train = None,
        validation: Validation = None,
        test: Test = None,
        backbone: Backbone = None,
        device: Device = None,
        start_from: From = None,
        assignments: Set = None,
        resume: Resume = False,
        skip_invalid: Skip = False,
    ) -> None:
        with _user_errors("Run the same command with --resume to go on."):
            from hier_hf.runs.compare import compare
            from hier_hf.runs.recipe import recipe_with
            from hier_hf.runs.records import read_as_trained
            from hier_hf.runs.train import train as train_recipe

            given = {"data.train": train, "data.validation": validation, "data.test": test, "backbone": backbone}
            overrides = {key: value for key, value in given.items() if value is not None}
            settings = recipe_with(recipe, overrides | _overrides(assignments, skip_invalid))
            settings = read_as_trained(settings, start_from) if start_from else settings
            if name == "compare":
                print(compare(settings, out, start_from, device, resume).partition("## Details")[0], end="")
                print(f"The report is {out / 'report.md'}.")
                return
            for split, figures in train_recipe(settings, out, start_from, device, resume).items():
                _print_metrics(split, figures)
            print(f"The model is in {out}, and its mistakes are in {out / 'predictions'}.")


_recipe_command("train", "Train a model, and save it as a folder that is a complete Hub repository.")
_recipe_command("compare", "Train every variant of a recipe with every seed, then write one report.")


@app.command()
def evaluate(
    model: Model,
    data: Data,
    out: Annotated[Path | None, typer.Option(help="Write the figures, plots, predictions and mistakes here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics as JSON.")] = False,
    device: Device = None,
    assignments: Set = None,
    skip_invalid: Skip = False,
) -> None:
    """Score a saved model on labelled data, with 95% bootstrap intervals."""
    with _user_errors():
        from hier_hf.runs.evaluate import evaluate_saved

        evaluation = evaluate_saved(model, data, _overrides(assignments, skip_invalid), device, out)
        if as_json:
            _warn(evaluation.warnings)
            print(json.dumps(evaluation.summary()))
            return
        _print_metrics(data, evaluation.to_dict())
        for title, rows in evaluation.tables.items():
            has_fractions = any(isinstance(cell, float) for row in rows for cell in row.values())
            _print_table(f"{title}, in percent" if has_fractions else title, rows)
        if out is not None:
            print(f"The figures are in {out}, and the mistakes in {out / 'predictions'}.")


@app.command()
def predict(
    model: Model,
    data: Data,
    explain: Annotated[bool, typer.Option("--explain", help="Add the model's explanation.")] = False,
    device: Device = None,
    assignments: Set = None,
    skip_invalid: Skip = False,
) -> None:
    """Print one JSON line of results for each record, as they come."""
    with _user_errors():
        from hier_hf.runs.predict import predict_saved

        _print_lines(predict_saved(model, data, _overrides(assignments, skip_invalid), device, explain))


@app.command()
def convert(
    architecture: Annotated[
        str, typer.Argument(metavar="ARCHITECTURE", help="Whose records to read, such as hag-moe.")
    ],
    data: Data,
    assignments: Set = None,
    skip_invalid: Skip = False,
) -> None:
    """Check data as training does, and print its records as JSON lines."""
    with _user_errors():
        from hier_hf.runs.records import convert as convert_records

        _print_lines(convert_records(architecture, data, _overrides(assignments, skip_invalid)))


@app.command()
def recipes(name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The recipe to print.")] = None) -> None:
    """List the packaged recipes, or print one to copy."""
    with _user_errors():
        from hier_hf.runs.recipe import find_recipe, packaged_recipes

        if name is not None:
            print(find_recipe(name).read_text(encoding="utf-8"), end="")
            return
        for recipe, path in packaged_recipes().items():
            print(f"{recipe:<28} {path.read_text(encoding='utf-8').splitlines()[0].removeprefix('# ')}")


@app.command()
def models() -> None:
    """List the ready-made models: what each does, its size, its licence and its figures."""
    from hier_hf.pretrained.catalogue import ready_made_models

    for model in ready_made_models().values():
        print(f"{model.name}\n  {model.job}")
        print(f"  Size: {model.download_bytes / 1e6:,.0f} MB to download once, from {model.base}")
        print(f"  Licence: {model.license}")
        for title, value in model.figures.items():
            print(f"  {100 * value:5.1f}  {title}")
        print()
    print("Figures are on test sets, in percent. To try a model: hier-hf predict NAME FILE")


@app.command()
def push(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The folder that train wrote, or a ready-made model.")],
    repo_id: Annotated[str, typer.Argument(metavar="REPO_ID", help="OWNER/NAME on the Hub.")],
    private: Annotated[
        bool, typer.Option("--private", help="Create it private, and refuse one that is public.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the files, and send nothing.")] = False,
) -> None:
    """Push a model with its code, card and plots. Checkpoints, logs and predictions stay here."""
    with _user_errors():
        from hier_hf.runs import publish

        if not dry_run:
            print(f"The model is at {publish.push(folder, repo_id, private)}")
            return
        sizes = publish.check_push(folder, repo_id)
        for name, size in sizes.items():
            print(f"{size:>14,}  {name}")
        print(f"{sum(sizes.values()):>14,}  bytes in {len(sizes)} files. Nothing was sent.")


@app.command()
def demo(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Saved models' folders or Hub ids.")],
    port: Annotated[int | None, typer.Option("--port", help="The first free one from 7860 by default.")] = None,
    host: Annotated[str, typer.Option("--host", help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    notice: Annotated[str | None, typer.Option("--notice", help="A line to show at the top of the page.")] = None,
    device: Device = None,
) -> None:
    """Serve a page on which to try models."""
    with _user_errors():
        from hier_hf.demo.app import serve

        serve(models, host, port, device, notice)


def _overrides(assignments: list[str] | None, skip_invalid: bool) -> dict[str, Any]:
    from hier_hf.runs.recipe import parse_overrides

    return parse_overrides(assignments or []) | ({"data.skip_invalid": True} if skip_invalid else {})


@contextmanager
def _user_errors(after_interrupt: str = "") -> Iterator[None]:
    """Send the package's messages to stderr, and end a user's mistake with its message and status 2.

    Of several processes, only the first prints.
    """
    from transformers.utils.logging import disable_progress_bar

    from hier_hf.models.common.errors import InputError, printable

    class Printable(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return printable(super().format(record))

    disable_progress_bar()
    is_main = os.environ.get("RANK", "0") == "0"
    logger, handler = logging.getLogger("hier_hf"), logging.StreamHandler()
    handler.setFormatter(Printable())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if is_main else logging.ERROR)
    logger.propagate = False  # A library may have given the root logger a handler of its own.
    try:
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(sys.stdout if is_main else nowhere):
            yield
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would fail once more in flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt as interrupt:
        logger.warning("%s %s", str(interrupt) or "Stopped.", after_interrupt)
        raise typer.Exit(getattr(interrupt, "status", 130)) from None
    except (InputError, OSError) as error:
        logger.error("Error: %s", error)
        raise typer.Exit(2) from None
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


def _print_lines(values: Iterable[Any]) -> None:
    from hier_hf.evaluation.report import json_line

    for value in values:
        sys.stdout.buffer.write(json_line(value).encode())
        sys.stdout.buffer.flush()


def _print_metrics(name: str, figures: Mapping[str, Any]) -> None:
    _warn(figures["warnings"])
    groups = figures["slices"] | {f"baseline, {name}": part for name, part in figures.get("baselines", {}).items()}
    slices = {f"{title}: {key}": value for title, part in groups.items() for key, value in part.items()}
    rows = [{"metric": metric, **interval} for metric, interval in (figures["metrics"] | slices).items()]
    _print_table(f"{name}: {figures['n']:,} labelled items, in percent, with 95% intervals", rows)


def _print_table(title: str, rows: list[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Table

    from hier_hf.hub.markdown import cell_text

    table = Table(*map(cell_text, rows[0]), box=None)
    for row in rows:
        table.add_row(*map(cell_text, row.values()))
    print(title)
    Console(markup=False, emoji=False, highlight=False).print(table, "")


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
