"""`symcat dream`: the picture that a trained network asks for."""

from pathlib import Path

import click

from symcat import files
from symcat.cli.pictures import write_png
from symcat.datasets import mnist
from symcat.errors import SymcatError
from symcat.examples import dreaming
from symcat.examples.tasks import TASKS
from symcat.training import checkpoints
from symcat.training.model import lambdify
from symcat.training.runtime import BACKENDS

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("checkpoint", type=_FILE)
@click.option("--digit", type=click.IntRange(0, 9), required=True, help="The label to dream of.")
@click.option("--out", type=_FILE, required=True, help="The PNG to write.")
@click.option("--scale", type=click.IntRange(1, 64), default=1, help="Enlarge it this many times.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="For the noise in each step.")
@click.option("--backend", type=click.Choice(list(BACKENDS)), default="llvm", help="Default: llvm.")
def dream(checkpoint: Path, digit: int, out: Path, scale: int, seed: int, backend: str) -> None:
    """Draw a digit by iterating the request function of a network from `symcat train --save`."""
    files.destination(out, [".png"])
    name = str(checkpoints.notes(checkpoint).get("task", "mnist"))
    if name not in TASKS or TASKS[name].sequences:
        raise SymcatError(f"{checkpoint} is for the task {name!r:.40}, which reads no digits.")
    task = TASKS[name]
    params = lambdify(task.network(), backend, "float64").load(checkpoint)
    model, pictures = lambdify(task.dreamer(), backend, "float64"), mnist()[0][0][:1000]
    pixels = dreaming.dream(model, params, digit, task.pixels(pictures), seed)
    write_png(out, pixels, scale)
    click.echo(f"Wrote {out}, which the network reads as {digit}.")
