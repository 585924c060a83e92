"""The parameters of a lens that has been reparametrised."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from symcat.categories.morphism import Box, Composite, Morphism
from symcat.categories.optics.bidirectional import Bidirectional, met
from symcat.categories.parametrised import ports
from symcat.ir.noise import without_noise
from symcat.ir.program import upstream
from symcat.ir.terms import own_entry
from symcat.ir.variables import Port, Var


def new_params(eta: Bidirectional, old: Sequence[Var], *, is_whole: bool = True) -> list[Var]:
    """Parameters for the inputs of `eta`, whose outputs are the `old` ones.

    A weight that it hands on, or keeps state for, retains its initial value. It retains its name
    too, unless the user named that input of `eta`.
    """
    if isinstance(eta.form, Composite):
        outer, inner = (cast(Bidirectional, part) for part in eta.form.parts)
        return new_params(outer, new_params(inner, old), is_whole=False)
    program, given, state = without_noise(eta.program), ports(eta.program, "input"), _state(eta)
    tracked = {weight for weight, _ in state.values()}
    new = {var: replace(var, port="parameter", about=None) for var in given}
    for param, seen in reversed([*zip(old, program.outputs, strict=False)]):
        sources = upstream(program.steps, [seen]).intersection(given).difference(state)
        if len(sources) != 1:
            continue
        if program.definition(seen) is own_entry(var := sources.pop()) or var in tracked:
            named = param if var.symbol is None else var
            initial = param.initial if var.initial is None else var.initial
            new[var] = replace(new[var], name=named.name, symbol=named.symbol, initial=initial)
    # A learner lists state last. Under any but an optimiser's own lens, the wires keep their order.
    is_own = is_whole and isinstance(eta.form, Box) and not eta.form.origin
    port: Port = "state" if is_own else "parameter"
    for var, (weight, prefix) in state.items():
        name = prefix + new[weight].name
        new[var] = replace(var, name=name, port=port, about=new[weight], initial=0)
    return list(new.values())


def _first_ports(f: Morphism) -> list[Var | None]:
    def own(box: Box) -> Sequence[Var | None]:
        is_converted = box.origin == "converted" and isinstance(box.parts[0], Bidirectional)
        return _first_ports(box.parts[0]) if is_converted else ports(box.program, "input")

    return met(f, own, backwards=False)


def _state(eta: Bidirectional) -> dict[Var, tuple[Var, str]]:
    """Each input that is an optimiser's state, with its weight and the start of its name."""
    latest: dict[Var | None, Var] = {}  # for a box's port, the last input that has met it
    found = {}
    for var, port in zip(ports(eta.program, "input"), _first_ports(eta), strict=False):
        if port and port.about and port.about in latest:
            found[var] = latest[port.about], port.name.removesuffix(port.about.name)
        latest[port] = var
    return found
