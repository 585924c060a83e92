"""What `symcat train` needs of an example, once its data have been read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import click

from symcat.categories.learner import Learner
from symcat.compiler.backend import NpArray, Params
from symcat.datasets import mnist
from symcat.errors import SymcatError
from symcat.examples import gpt
from symcat.examples.tasks import TASKS
from symcat.training.model import Model

SUMMARIES = {name: task.summary for name, task in TASKS.items()} | {
    "gpt": "a transformer that predicts the next character of a text"
}
_SAMPLED = 300  # characters

Data = tuple[NpArray, NpArray]


@dataclass(frozen=True)
class Job:
    """`sentence` is a format for the `figures`. A checkpoint must have the same `notes`."""

    learner: Learner
    epochs: int
    batch: int
    schedule: Callable[[int], float]
    examples: Callable[[Model], tuple[Data, Data | None]]  # to train on, and to validate on
    figures: Callable[[Model, Params], dict[str, Any]]
    sentence: str
    start: Callable[[Model, int], Params] = Model.init
    notes: Mapping[str, Any] = field(default_factory=dict)


def classifier(name: str, data: str | None, download: bool, validation: int) -> Job:
    task, ((x, y), test) = TASKS[name], _labelled(name, data, download)
    if validation >= len(x):
        raise SymcatError(f"--validation must leave some of the {len(x)} examples to train on.")
    kept = len(x) - validation

    def examples(model: Model) -> tuple[Data, Data | None]:
        def part(rows: slice) -> Data:
            return task.inputs(model, x[rows]), task.targets(model, y[rows])

        held_out = part(slice(kept, None)) if validation else None
        return part(slice(min(kept, task.most or kept))), held_out

    def figures(model: Model, params: Params) -> dict[str, Any]:
        return {"test_accuracy": task.accuracy(model, params, *test), "test_examples": len(test[0])}

    sentence = "Test accuracy {test_accuracy:.2%} on {test_examples:,} examples, " + _AFTER
    learner, descent = task.descent(task.network()), (task.epochs, task.batch, task.schedule)
    return Job(learner, *descent, examples, figures, sentence, task.start)


def writer(data: str | None, download: bool, validation: int, seed: int) -> Job:
    if download:
        raise SymcatError("The task gpt downloads nothing. Pass a text file as --data, or none.")
    corpus = gpt.Corpus.of(gpt.read(data), validation)
    if data is None:
        click.echo("Using Python's own help texts. For another, pass --data TEXT_FILE.", err=True)

    def figures(model: Model, params: Params) -> dict[str, Any]:
        return {
            "validation_loss": corpus.loss(model, params),
            "bigram_loss": corpus.bigram_loss(),
            "sample": corpus.sample(model, params, _SAMPLED, seed),
        }

    return Job(
        gpt.learner(len(corpus.alphabet)),
        corpus.epochs,
        gpt.BATCH,
        corpus.schedule,
        lambda model: (corpus.examples(), corpus.held_out_examples()),
        figures,
        "Validation loss {validation_loss:.3f} nats a character, against {bigram_loss:.3f} for "
        "bigrams, " + _AFTER + "\n\n{sample}",
        notes={"alphabet": corpus.alphabet},
    )


_AFTER = "after {epochs} epoch(s) of {train_examples:,} in {seconds:.1f} s."


def _labelled(name: str, data: str | None, download: bool) -> Any:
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
