"""Writes docs/reference.md from the code. That page pins the public names and signatures.

python tests/reference.py
"""

import dataclasses
import importlib.util
import inspect
from pathlib import Path

import click

import symcat as sc
from symcat.cli import main

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
MODULES = [sc, sc.nn, sc.losses, sc.optimisers, sc.laws, sc.datasets]
# Members through which symcat's own layers talk to each other.
INTERNAL = {
    *("behaviour", "bound", "box", "boxes", "compared_with", "fold", "functions_as", "objectives"),
    *("of", "problem", "program", "results", "variables", "wires", "with_error", "goal", "values"),
    *("uniform", "takes_labels", "fitted", "state_of", "seen", "updates"),
    *("error", "slope", "inverse", "error_program", "slope_program", "inverse_program"),
}
MADE_BY_SYMCAT = (
    sc.Verdict,
    sc.Counterexample,
    sc.Model,
    sc.Run,
    sc.NNet,
    sc.Space,
    sc.SymcatError,
)
INTRODUCTION = """\
# Reference

These are the names that stay supported, with their arguments. Anything else may change, including
members that expose symcat's own representation, such as `program`. Each name's docstring has more,
with an example.

`python tests/reference.py` writes this page, and a test fails if the code differs from it.
"""


def signature(function):
    class Shown(str):
        __repr__ = str.__str__

    def plain(parameter):
        default = parameter.default
        default = Shown(default.__name__) if inspect.isroutine(default) else default
        return parameter.replace(annotation=parameter.empty, default=default)

    own = inspect.signature(function).parameters.values()
    return str(inspect.Signature([plain(p) for p in own if p.name not in ("self", "cls")]))


def summary(thing):
    paragraph = (inspect.getdoc(thing) or "").split("\n\n")[0]
    return " ".join(paragraph.split()).replace("|", "\\|").replace("](", "]\\(")


def row(name, thing):
    if callable(thing):
        return f"| `{name}{signature(thing)}` | {summary(thing)} |"
    return f"| `{name}` | {summary(thing)} |"


def table(rows):
    return ["", "| Name | Meaning |", "|---|---|", *rows] if rows else []


def members(cls):
    return [
        name for name in dir(cls) if name[0] != "_" and name not in INTERNAL | {*dir(Exception)}
    ]


def class_section(cls, shared):
    call = "" if cls in MADE_BY_SYMCAT else signature(cls)
    home = "" if hasattr(sc, cls.__name__) else "optimisers."
    fields = [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    fields = [name for name in fields if name[0] != "_" and name not in INTERNAL]
    lines = ["", f"### `{home}{cls.__name__}{call}`", "", summary(cls)]
    lines += ["", f"Attributes: {', '.join(f'`{name}`' for name in fields)}."] if fields else []
    own = [name for name in members(cls) if name not in fields and name not in shared]
    return lines + table([row(name, getattr(cls, name)) for name in own])


def command_section(name, command):
    arguments = [p.name.upper() for p in command.params if isinstance(p, click.Argument)]
    options = [p for p in command.params if isinstance(p, click.Option)]
    rows = [f"| `{', '.join(p.opts + p.secondary_opts)}` | {p.help or ''} |" for p in options]
    heading = " ".join(["symcat", name, *arguments])
    return ["", f"### `{heading}`", "", summary(command.callback), *table(rows)]


def torch_section():
    """As it stands on the page, where PyTorch is not installed."""
    heading = "## `symcat.torch`"
    if not importlib.util.find_spec("torch"):
        text = PAGE.read_text("utf-8")
        return text[text.index(heading) : text.index("\n\n## Classes")].splitlines()
    module = importlib.import_module("symcat.torch")
    return [heading, *table([row(name, getattr(module, name)) for name in module.__all__])]


def page():
    lines = [INTRODUCTION.rstrip()]
    classes = [x for name in sc.__all__ if inspect.isclass(x := getattr(sc, name))]
    morphisms = [cls for cls in classes if hasattr(cls, "swap")]
    shared = sorted(set.intersection(*(set(members(cls)) for cls in morphisms)))
    for module in MODULES:
        things = {name: getattr(module, name) for name in sorted(module.__all__)}
        functions = [row(name, x) for name, x in things.items() if inspect.isroutine(x)]
        values = [
            f"`{name}`"
            for name, x in things.items()
            if not (inspect.isroutine(x) or inspect.isclass(x) or inspect.ismodule(x))
        ]
        lines += ["", f"## `{module.__name__}`", *table(functions)]
        lines += ["", f"Values: {', '.join(values)}."] if values else []
    lines += ["", *torch_section()]
    lines += ["", "## Classes", "", "### Every morphism", ""]
    lines += [
        f"{', '.join(f'`{c.__name__}`' for c in morphisms)} have `dom`, `cod`, `>>`, `@` and these."
    ]
    lines += table([row(name, getattr(sc.Para, name)) for name in shared])
    for cls in [*classes, sc.optimisers.Optimiser]:
        lines += class_section(cls, shared if cls in morphisms else [])
    lines += ["", "## Command line"]
    for name, command in sorted(main.commands.items()):
        lines += command_section(name, command)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
