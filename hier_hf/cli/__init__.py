"""The `hier-hf` command. The package is imported inside the commands, so that `--help` does not wait for torch."""

import gc
import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from .output import print_lines, print_metrics, print_results, print_table, user_errors, warn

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
Labels = Annotated[str | None, typer.Option(metavar="A,B", help="Classes for documents, by their names alone.")]
Categories = Annotated[
    str | None,
    typer.Option(metavar="A,B", help='Topics by name. Example words follow a colon: "price:cost cheap,size".'),
]
Per = Annotated[
    str | None,
    typer.Option(metavar="UNIT", help="A line for each conversation or thread; or file, with --question."),
]
Skip = Annotated[bool, typer.Option("--skip-invalid", help="Go on past bad records, and report them.")]
Backend = Annotated[str, typer.Option("--backend", help="What runs the encoder: torch, onnx or onnx-int8.")]
Folds = Annotated[int | None, typer.Option("--folds", metavar="K", help="Cross-validate, then train on all the data.")]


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
        folds: Folds = None,
    ) -> None:
        with user_errors("Run the same command with --resume to go on."):
            from hier_hf.runs.compare import compare
            from hier_hf.runs.recipe_files import recipe_with
            from hier_hf.runs.records import read_as_trained
            from hier_hf.runs.run import resolve_run
            from hier_hf.runs.train import train as train_run

            given = {"data.train": train, "data.validation": validation, "data.test": test, "data.folds": folds}
            overrides = {key: value for key, value in (given | {"backbone": backbone}).items() if value is not None}
            settings = recipe_with(recipe, overrides | _overrides(assignments, skip_invalid))
            settings = read_as_trained(settings, start_from) if start_from else settings
            if name == "compare":
                print(compare(settings, out, start_from, device, resume).partition("## Details")[0], end="")
                print(f"The report is {out / 'report.md'}.")
                return
            for split, figures in train_run(resolve_run(settings, out, start_from, device, resume)).items():
                print_metrics(split, figures)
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
    backend: Backend = "torch",
) -> None:
    """Score a saved model on labelled data, with 95% bootstrap intervals."""
    with user_errors():
        from hier_hf.runs.evaluate import evaluate_saved

        evaluation = evaluate_saved(model, data, _overrides(assignments, skip_invalid), device, out, backend)
        if as_json:
            warn(evaluation.warnings)
            print(json.dumps(evaluation.summary()))
            return
        print_metrics(data, evaluation.to_dict())
        for title, rows in evaluation.tables.items():
            has_fractions = any(isinstance(cell, float) for row in rows for cell in row.values())
            print_table(f"{title}, in percent" if has_fractions else title, rows)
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
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a table (.csv .xlsx .parquet .jsonl) or a report (.html)."),
    ] = None,
    categories: Categories = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="In a report, compare its values or dates; repeatable.")
    ] = None,
    rating: Annotated[str | None, typer.Option(metavar="COLUMN", help="In a report, the reviews' stars.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a run for --out that was stopped.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file that --out names.")] = False,
    backend: Backend = "torch",
    labels: Labels = None,
    question: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Ask this of all the files together; repeatable.")
    ] = None,
    per: Per = None,
    table: Annotated[bool, typer.Option("--table", help="Print a short table to read, in place of JSON.")] = False,
) -> None:
    """Write your rows with the results beside them, or a report. Without --out, print a JSON line for each record."""
    if out is None and (by or rating is not None or resume or overwrite):
        raise typer.BadParameter("--by, --rating, --resume and --overwrite need --out FILE.")
    if table and out is not None:
        raise typer.BadParameter("--table prints the results, and --out writes them. Give one of the two.")
    _import_quickly("hier_hf.runs.predict_to_file")
    with user_errors("Run the same command with --resume to go on." if out else ""):
        from hier_hf.data.public_data import locate
        from hier_hf.runs.devices import choose_device, is_main_process
        from hier_hf.runs.loading import device_for
        from hier_hf.runs.notices import Status
        from hier_hf.runs.predict import PredictOptions, open_prediction, stream_results
        from hier_hf.runs.predict_to_file import check_output, predict_to_file
        from hier_hf.runs.results import Output, predict_table

        pipeline = {"explain": explain, "categories": categories, "candidate_labels": labels}
        options = PredictOptions(device, backend, _overrides(assignments, skip_invalid), pipeline, question or (), per)
        output, location = None if out is None else Output(out, by or (), resume, overwrite, rating), locate(data)
        choose_device(device_for(backend, device))  # It joins the processes, of which only the first checks the output.
        if output:
            check_output(output, location)
        prediction = open_prediction(model, location, options)
        prediction.pipe.on_status = Status() if is_main_process() else None
        if output:
            predict_to_file(prediction, output)
            print(f"The results are in {out}.")
        elif table:
            print_results(predict_table(prediction).to_read())
        elif per in (None, "file"):
            print_lines(stream_results(prediction))
        else:
            print_lines(predict_table(prediction).named_lines())


@app.command()
def suggest(
    model: Model,
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The sheet to write: .xlsx or .csv.")],
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many reviews, chats or documents.")] = 50,
    labelled: Annotated[
        list[str] | None, typer.Option(metavar="DATA", help="Labelled records to leave out; repeatable.")
    ] = None,
    device: Device = None,
    assignments: Set = None,
    skip_invalid: Skip = False,
    labels: Labels = None,
    categories: Categories = None,
    per: Annotated[str | None, typer.Option(metavar="conversation", help="Label how each chat ended.")] = None,
) -> None:
    """Write a sheet of what to label next, with the model's guesses filled in. Once corrected, it is training data."""
    with user_errors():
        from hier_hf.runs.predict import PredictOptions
        from hier_hf.runs.suggest import write_sheet

        overrides = _overrides(assignments, skip_invalid)
        options = PredictOptions(
            device, overrides=overrides, pipeline={"candidate_labels": labels, "categories": categories}, per=per
        )
        written = write_sheet(model, data, out, count, labelled or [], options)
        print(f"{out} holds {written:,} records to label. Then pass it to `hier-hf train` as --train.")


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
    with user_errors():
        from hier_hf.runs.records import convert as convert_records

        print_lines(convert_records(architecture, data, _overrides(assignments, skip_invalid)))


@app.command()
def recipes(name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The recipe to print.")] = None) -> None:
    """List the packaged recipes, or print one to copy."""
    with user_errors():
        from hier_hf.runs.recipe_files import find_recipe, packaged_recipes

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
        sources = " and ".join([model.base, *model.companions])
        print(f"  Size: {model.download_bytes / 1e6:,.0f} MB to download once, from {sources}")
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
    with user_errors():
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
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Folders or Hub ids; all ready-made ones by default."),
    ] = None,
    port: Annotated[int | None, typer.Option("--port", help="The first free one from 7860 by default.")] = None,
    host: Annotated[str, typer.Option("--host", help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    notice: Annotated[str | None, typer.Option("--notice", help="A line to show at the top of the page.")] = None,
    device: Device = None,
    backend: Backend = "torch",
) -> None:
    """Serve a page on which to try models."""
    with user_errors():
        from hier_hf.models.common.errors import require

        require("the demo", "gradio")
        from hier_hf.demo.app import serve

        serve(models or [], host, port, device, notice, backend=backend)


@app.command()
def export(
    model: Model,
    out: Out,
    backend: Backend = "onnx-int8",
    data: Annotated[
        str | None, typer.Option("--data", help=f"Records to check on: {_DATA_HELP}. Bundled samples by default.")
    ] = None,
    assignments: Set = None,
    skip_invalid: Skip = False,
) -> None:
    """Copy a model with its encoder made ready for a back end. Check its answers and its speed against torch."""
    with user_errors():
        from hier_hf.runs.export import export_saved

        if check := export_saved(model, out, backend, data, _overrides(assignments, skip_invalid)):
            print(*check.lines(), sep="\n")
            warn(check.warnings())
        print(f"The model is in {out}." + (f" Pass --backend {backend} to predict or serve with it." if check else ""))


@app.command()
def serve(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Ready-made names, folders or Hub ids.")],
    port: Annotated[int, typer.Option("--port", min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option("--host", help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    backend: Backend = "torch",
    device: Device = None,
    token: Annotated[
        str | None, typer.Option(envvar="HIER_HF_SERVE_TOKEN", help="The bearer token that clients must send.")
    ] = None,
    max_body_bytes: Annotated[int, typer.Option(min=1, metavar="N", help="A larger request gets 413.")] = 2_000_000,
    max_queue: Annotated[int, typer.Option(min=1, metavar="N", help="Open requests for a model; more get 429.")] = 256,
) -> None:
    """Answer HTTP requests at /models/NAME, gathering those that come together into batches."""
    with user_errors():
        from hier_hf.models.common.errors import require

        for module in ("fastapi", "uvicorn", "prometheus_client"):
            require("the server", module, "fastapi uvicorn prometheus-client")
        from hier_hf.server.bodies import Limits
        from hier_hf.server.command import serve as serve_models

        serve_models(models, host, port, device, backend, Limits(max_body_bytes, max_queue), token)


def _import_quickly(module: str) -> None:
    """Imports make millions of objects that live to the end. Searching those for garbage is a fifth of the start."""
    if "hier_hf" not in sys.modules:
        gc.disable()
        import_module(module)
        gc.freeze()
        gc.enable()


def _overrides(assignments: list[str] | None, skip_invalid: bool) -> dict[str, Any]:
    from hier_hf.runs.recipe_files import parse_overrides

    return parse_overrides(assignments or []) | ({"data.skip_invalid": True} if skip_invalid else {})
