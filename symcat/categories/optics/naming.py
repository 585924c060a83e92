"""The parameters of a lens that has been reparametrised."""

from dataclasses import replace

from symcat.categories.optics.bidirectional import Bidirectional, met
from symcat.categories.parametrised import Wires, ports
from symcat.ir.program import upstream
from symcat.ir.variables import Port, Var


def new_params(eta: Bidirectional, old: Wires) -> list[Var]:
    """Parameters for the inputs of `eta`, whose outputs are the `old` ones.

    A weight that it hands on, or keeps state for, retains its initial value. It retains its name
    too, unless the user named that input of `eta`.
    """
    program, given, state = eta.program, ports(eta.program, "input"), _state(eta)
    tracked = {weight for weight, _ in state.values()}
    new = {var: replace(var, port="parameter", about=None) for var in given}
    for param, seen in reversed([*zip(old, program.outputs, strict=False)]):
        sources = upstream(program.steps, [seen]).intersection(given).difference(state)
        if len(sources) == 1 and ((var := sources.pop()) is seen or var in tracked):
            named = param if var.symbol is None else var
            initial = param.initial if var.initial is None else var.initial
            new[var] = replace(new[var], name=named.name, symbol=named.symbol, initial=initial)
    for var, (weight, prefix) in state.items():
        # Lenses side by side keep their wires' order, where a learner would move state last.
        port: Port = "state" if var.about else "parameter"
        new[var] = replace(var, name=prefix + new[weight].name, port=port, about=new[weight])
    return list(new.values())


def _state(eta: Bidirectional) -> dict[Var, tuple[Var, str]]:
    """Each input that is an optimiser's state, with its weight and the start of its name."""
    first = met(eta, lambda box: ports(box.program, "input"), backwards=False)
    latest: dict[Var | None, Var] = {}  # for a box's port, the last input that has met it
    found = {}
    for var, port in zip(ports(eta.program, "input"), first, strict=False):
        if port and port.about and port.about in latest:
            found[var] = latest[port.about], port.name.removesuffix(port.about.name)
        latest[port] = var
    return found
