"""`symcat train`: the example networks, from their equations to a result on unseen data."""

import json
import time
import unicodedata
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from symcat import files
from symcat.cli import jobs
from symcat.cli.pictures import write_png
from symcat.errors import SymcatError
from symcat.examples.edges import detectors
from symcat.examples.tasks import STEP, TASKS
from symcat.training import checkpoints
from symcat.training.fit import Run
from symcat.training.model import lambdify
from symcat.training.runtime import BACKENDS

_FILE = click.Path(dir_okay=False, path_type=Path)
_WHOLE = click.IntRange(min=0)


@click.command(epilog="\b\n" + "\n".join(f"{name:8}{x}" for name, x in jobs.SUMMARIES.items()))
@click.argument("name", type=click.Choice(list(jobs.SUMMARIES)))
@click.option("--data", metavar="PATH", help="MNIST or Fashion-MNIST, or for gpt a text file.")
@click.option("--download", is_flag=True, help="Fetch MNIST, into --data or the user's cache.")
@click.option("--epochs", type=click.IntRange(min=1), help="In all, counting those resumed.")
@click.option("--backend", type=click.Choice(list(BACKENDS)), default="llvm", help="Default: llvm.")
@click.option("--threads", type=click.IntRange(min=1), help="For llvm. Default: one for each core.")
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
    threads: int | None,
    seed: int | None,
    validation: int | None,
    save: Path | None,
    resume: Path | None,
    plot: Path | None,
    picture: Path | None,
    as_json: bool,
) -> None:
    """Train an example network and measure it on data that it has not seen.

    Exits with 1 if training diverges, and with 130 after Ctrl-C.
    """
    for path, suffixes in ((save, []), (plot, [".png", ".svg", ".pdf"]), (picture, [".png"])):
        if path is not None:
            files.destination(path, suffixes)
    if picture and name != "edges":
        raise SymcatError("--picture draws the edge detectors, so it needs the task edges.")
    saved = checkpoints.notes(resume) if resume else {}
    done, seed, validation = _earlier(resume, saved, seed, validation)
    if name in TASKS:
        job = jobs.classifier(name, data, download, validation)
    else:
        job = jobs.writer(data, download, validation, seed)
    epochs = epochs or max(job.epochs, done)
    if done > epochs:
        raise SymcatError(f"{resume} has had {done} epochs already. Pass a larger --epochs.")
    if plot and done == epochs:
        raise SymcatError(f"No epoch is left to plot after the {done} of {resume}. Raise --epochs.")
    if changed := [key for key, own in job.notes.items() if saved.get(key, own) != own]:
        raise SymcatError(
            f"{resume} has another {changed[0]}. Pass the --data that it was made on."
        )

    start = time.perf_counter()
    model = lambdify(job.learner, backend, threads=threads)
    params = model.load(resume) if resume else job.start(model, seed)
    notes = {"task": name, "seed": seed, "validation": validation, **job.notes}
    examples, held_out = job.examples(model)

    # Only the end of an epoch is saved, since a run can be resumed from nowhere else.
    last = Run(params, None, {}, range(done))

    def checkpoint(run: Run) -> None:
        nonlocal last
        last = run
        if save:
            model.save(run.params, save, notes={**notes, "epochs": run.epochs.stop})

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Training ")  # `run.stopped` is printed instead
        run = model.fit(
            params,
            *examples,
            epochs - done,
            job.batch,
            seed=seed,
            first_epoch=done,
            constants={STEP: job.schedule},
            validation=held_out,
            after_epoch=checkpoint,
        )
    is_interrupted = "interrupted" in (run.stopped or "")
    if run.stopped:
        click.echo(run.stopped, err=True)
    if done == epochs:
        checkpoint(last)
    elif is_interrupted and save:
        if last.epochs.stop == done and files.named(save).exists():
            click.echo(f"No epoch was finished, so {save} is as it was.", err=True)
        else:
            checkpoint(last)  # Ctrl-C may have come while it was being written
            advice = f"To go on from there, repeat the command with --resume {save}"
            click.echo(f"Saved the weights after {last.epochs.stop} epoch(s). {advice}", err=True)
    result = {
        "task": name,
        **job.figures(model, run.params),
        "train_examples": len(examples[0]),
        "epochs": run.epochs.stop,
        "losses": run.losses,
        "validation": run.validation,
        "stopped": run.stopped,
        "backend": backend,
        "seconds": round(time.perf_counter() - start, 3),
    }
    click.echo(json.dumps(result) if as_json else _printable(job.sentence.format(**result)))
    if plot and run.losses:
        run.plot(plot)
    if picture:
        write_png(picture, detectors(run.params), scale=5)
    if run.stopped:
        raise click.exceptions.Exit(130 if is_interrupted else 1)


def _printable(text: str) -> str:
    """With escapes for the control characters in a sample, which a terminal would obey."""
    is_control = (unicodedata.category(x) == "Cc" and x not in "\n\t" for x in text)
    return "".join(ascii(x)[1:-1] if own else x for x, own in zip(text, is_control, strict=True))


def _earlier(
    resume: Path | None, notes: Mapping[str, Any], seed: int | None, validation: int | None
) -> tuple[int, int, int]:
    """The epochs done, the seed and the examples held out. A resumed run keeps its own."""
    given = {"epochs": None, "seed": seed, "validation": validation}
    done, seed, validation = (notes.get(key, 0) if x is None else x for key, x in given.items())
    if not all(type(number) is int and number >= 0 for number in (done, seed, validation)):
        raise SymcatError(f"{resume} is damaged: its notes must be whole numbers.")
    return done, seed, validation
