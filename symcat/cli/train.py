"""`symcat train`: the example networks, from their equations to a test accuracy."""

import json
import time
import warnings
from pathlib import Path
from typing import Any

import click

from symcat import files
from symcat.cli.pictures import write_png
from symcat.datasets import mnist
from symcat.errors import SymcatError
from symcat.examples.edges import detectors
from symcat.examples.tasks import STEP, TASKS
from symcat.training import checkpoints
from symcat.training.fit import Run
from symcat.training.model import lambdify
from symcat.training.runtime import BACKENDS

_FILE = click.Path(dir_okay=False, path_type=Path)
_WHOLE = click.IntRange(min=0)


@click.command(epilog="\b\n" + "\n".join(f"{name:8}{t.summary}" for name, t in TASKS.items()))
@click.argument("name", type=click.Choice(list(TASKS)))
@click.option("--data", metavar="PATH", help="MNIST or Fashion-MNIST. Default: a bundled sample.")
@click.option("--download", is_flag=True, help="Fetch MNIST, into --data or the user's cache.")
@click.option("--epochs", type=click.IntRange(min=1), help="In all, counting those resumed.")
@click.option("--backend", type=click.Choice(list(BACKENDS)), default="llvm", help="Default: llvm.")
@click.option("--seed", type=_WHOLE, help="For the initial weights and the order. Default: 0.")
@click.option("--validation", type=_WHOLE, help="Hold out this many training examples.")
@click.option("--save", type=_FILE, help="Write a checkpoint after each epoch.")
@click.option("--resume", type=_FILE, help="Go on from a checkpoint.")
@click.option("--plot", type=_FILE, help="Plot the losses, as .png, .svg or .pdf.")
@click.option("--picture", type=_FILE, help="For edges: draw the first layer, as .png.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def train(
    name: str,
    data: str | None,
    download: bool,
    epochs: int | None,
    backend: str,
    seed: int | None,
    validation: int | None,
    save: Path | None,
    resume: Path | None,
    plot: Path | None,
    picture: Path | None,
    as_json: bool,
) -> None:
    """Train an example network and measure its accuracy on the test set.

    Exits with 1 if training diverges, and with 130 after Ctrl-C.
    """
    task = TASKS[name]
    for path, suffixes in ((save, []), (plot, [".png", ".svg", ".pdf"]), (picture, [".png"])):
        if path is not None:
            files.destination(path, suffixes)
    if picture and name != "edges":
        raise SymcatError("--picture draws the edge detectors, so it needs the task edges.")
    done, seed, validation = _earlier(resume, seed, validation)
    epochs = epochs or max(task.epochs, done)
    if done > epochs:
        raise SymcatError(f"{resume} has had {done} epochs already. Pass a larger --epochs.")
    if plot and done == epochs:
        raise SymcatError(f"No epoch is left to plot after the {done} of {resume}. Raise --epochs.")
    (x, y), test = _examples(name, data, download)
    if validation >= len(x):
        raise SymcatError(f"--validation must leave some of the {len(x)} examples to train on.")
    kept = len(x) - validation
    count = min(kept, task.most or kept)

    start = time.perf_counter()
    model = lambdify(task.descent(task.network()), backend)
    params = model.load(resume) if resume else task.start(model, seed)
    notes = {"task": name, "epochs": done, "seed": seed, "validation": validation}

    def examples(rows: slice) -> tuple[Any, Any]:
        return task.inputs(model, x[rows]), task.targets(model, y[rows])

    def checkpoint(run: Run) -> None:
        if save:
            model.save(run.params, save, notes={**notes, "epochs": run.epochs.stop})

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Training ")  # `run.stopped` is printed instead
        run = model.fit(
            params,
            *examples(slice(count)),
            epochs - done,
            task.batch,
            seed=seed,
            first_epoch=done,
            constants={STEP: task.schedule},
            validation=examples(slice(kept, None)) if validation else None,
            after_epoch=checkpoint,
        )
    is_interrupted = "interrupted" in (run.stopped or "")
    if run.stopped:
        click.echo(run.stopped, err=True)
    if is_interrupted or done == epochs:
        checkpoint(run)
    result = {
        "task": name,
        "test_accuracy": task.accuracy(model, run.params, *test),
        "train_examples": count,
        "test_examples": len(test[0]),
        "epochs": run.epochs.stop,
        "losses": run.losses,
        "validation": run.validation,
        "stopped": run.stopped,
        "backend": backend,
        "seconds": round(time.perf_counter() - start, 3),
    }
    click.echo(json.dumps(result) if as_json else _SENTENCE.format(**result))
    if plot and run.losses:
        run.plot(plot)
    if picture:
        write_png(picture, detectors(run.params), scale=5)
    if run.stopped:
        raise click.exceptions.Exit(130 if is_interrupted else 1)


_SENTENCE = (
    "Test accuracy {test_accuracy:.2%} on {test_examples:,} examples, "
    "after {epochs} epoch(s) of {train_examples:,} in {seconds:.1f} s."
)


def _earlier(resume: Path | None, seed: int | None, validation: int | None) -> tuple[int, int, int]:
    """The epochs done, the seed and the examples held out. A resumed run keeps its own."""
    notes = checkpoints.notes(resume) if resume else {}
    given = {"epochs": None, "seed": seed, "validation": validation}
    done, seed, validation = (notes.get(key, 0) if x is None else x for key, x in given.items())
    if not all(type(number) is int and number >= 0 for number in (done, seed, validation)):
        raise SymcatError(f"{resume} is damaged: its notes must be whole numbers.")
    return done, seed, validation


def _examples(name: str, data: str | None, download: bool) -> Any:
    if sequences := TASKS[name].sequences:
        if data is not None or download:
            raise SymcatError(
                f"The task {name} makes its own data. Leave out --data and --download."
            )
        return sequences()
    splits = mnist(data, download=download)
    if data is None and not download:
        click.echo(
            f"Using the bundled sample of {len(splits[0][0]):,} training digits. "
            "For all of MNIST, pass --data PATH or --download.",
            err=True,
        )
    return splits
