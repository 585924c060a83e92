"""Mutation testing: each small fault in the trusted rules must fail a test, or be explained.

    python tests/prover/mutation.py [kernel.py ...]

Each fault runs in a forked process, against the tests that reach its line. `survivors.toml` has
the explanations. mutmut is not used because it skips decorated functions and tables of lambdas.
"""

import ast
import copy
import gc
import itertools
import os
import pickle
import signal
import sys
import time
import tomllib
import types
from collections import Counter
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

HERE = Path(__file__).parent
SOURCE = HERE.parent.parent / "symcat"
TRUSTED = "kernel conditions ties positivity scope exact/interior"
TARGETS = [SOURCE / f"prover/trusted/{name}.py" for name in TRUSTED.split()]
TARGETS += [SOURCE / "ir/derivative.py", SOURCE / "ir/primitives.py"]
TESTS = [HERE / "trusted", HERE.parent / "ir", HERE.parent / "categories/recurrence"]
TESTS += [HERE / f"test_{name}.py" for name in ("kinks", "domains", "expressions", "learners")]
PATIENCE = 5  # seconds of tests for one fault, likeliest and quickest first

OPERATORS = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.BitOr: ast.BitAnd,
    ast.BitAnd: ast.BitOr,
}
PAIRS = [("all", "any"), ("min", "max"), ("ZERO", "ONE"), (">", ">="), ("==", "!=")]
PAIRS += [("left", "right"), ("lhs", "rhs"), ("then", "otherwise"), ("sin", "cos")]
WORDS = dict(PAIRS) | {b: a for a, b in PAIRS}


def faults(node):
    """The nodes that could stand in for this one by mistake."""

    def changed(**fields):
        return type(node)(**{**dict(ast.iter_fields(node)), **fields})

    match node:
        case ast.Compare(ops=ops):
            for k, op in enumerate(ops):
                yield changed(ops=[*ops[:k], OPERATORS[type(op)](), *ops[k + 1 :]])
        case ast.BinOp(op=op) if type(op) in OPERATORS:
            yield changed(op=OPERATORS[type(op)]())
        case ast.BoolOp(values=values):
            for k in range(len(values)):
                rest = values[:k] + values[k + 1 :]
                yield changed(values=rest) if len(rest) > 1 else rest[0]
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.IfExp(body=body, orelse=orelse):
            yield from (body, orelse)
        case ast.comprehension(ifs=[_]):
            yield changed(ifs=[])
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield ast.Constant(value + 1)
        case ast.Constant(value=str(word)) if word in WORDS:
            yield ast.Constant(WORDS[word])
        case ast.Name(id=word, ctx=ast.Load()) if word in WORDS:
            yield changed(id=WORDS[word])
        case ast.Call(func=ast.Attribute(value=value, attr="times" | "under" | "over" | "plus")):
            yield value
        case ast.Raise() | ast.AugAssign() | ast.Continue() | ast.Expr(value=ast.Call()):
            yield ast.Pass()


def sites(node, owner=None, line=0):
    """Each node in a function's body, with its parent's field, its function and its line."""
    for field, value in ast.iter_fields(node):
        if field in ("annotation", "returns", "decorator_list", "args") and not isinstance(
            node, ast.Call
        ):
            continue
        for k, child in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(child, ast.AST) and not isinstance(child, ast.Assert | ast.pattern):
                here = getattr(child, "lineno", line)
                if owner:
                    yield node, field, k, child, owner, here
                name = isinstance(child, ast.FunctionDef | ast.Lambda) and getattr(
                    child, "name", "lambda"
                )
                yield from sites(child, owner or name, here)


def mutants(path):
    """Each fault's name, line and compiled module."""
    tree = ast.parse(path.read_text("utf-8"))
    for parent, field, k, node, owner, line in list(sites(tree)):
        old = getattr(parent, field)
        for fault in faults(node):
            new = ast.copy_location(copy.copy(fault), node)
            setattr(parent, field, [*old[:k], new, *old[k + 1 :]] if type(old) is list else new)
            code = compile(ast.fix_missing_locations(tree), str(path), "exec")
            setattr(parent, field, old)
            change = " => ".join(ast.unparse(x).strip()[:70] for x in (node, fault))
            yield f"{path.name} {owner}", change, line, code


def install(code):
    """Give the loaded functions their code from a newly compiled module."""

    def parts(code):
        for inner in (x for x in code.co_consts if isinstance(x, types.CodeType)):
            yield inner
            yield from parts(inner)

    original = compile(Path(code.co_filename).read_text("utf-8"), code.co_filename, "exec")
    outer = [
        [x for x in parts(module) if "<locals>" not in x.co_qualname] for module in (original, code)
    ]
    changes = {old: new for old, new in zip(*outer, strict=True) if old != new}
    for function in gc.get_objects():
        if isinstance(function, types.FunctionType) and function.__code__ in changes:
            function.__code__ = changes[function.__code__]


def forked(work, *arguments):
    """The result of some work in a copy of this process; None if that crashes or hangs."""
    source, sink = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(sink, pickle.dumps(work(*arguments)))
        finally:
            os._exit(0)
    os.close(sink)
    with os.fdopen(source, "rb") as stream:
        result = stream.read()
    os.waitpid(child, 0)
    return pickle.loads(result) if result else None


def passes(item):
    item.repr_failure = lambda *_, **__: "failed"  # a full report takes longer than the test
    return not any(report.failed for report in runtestprotocol(item, log=False))


def surveyed(items):
    """For each test, the seconds that it takes and the lines that it reaches."""
    names, found = set(map(str, TARGETS)), []

    def trace(frame, event, _):
        if frame.f_code.co_filename in names:
            lines.add((frame.f_code.co_filename, frame.f_lineno))
            return trace

    for item in items:
        lines, start = set(), time.process_time()
        sys.settrace(trace)
        assert passes(item)
        sys.settrace(None)
        found.append(((time.process_time() - start) / 3, lines))  # tracing slows it that much
    return found


def killer(code, items):
    """The first test that fails with this code, or "" if all pass."""
    install(code)
    for item in items:
        signal.setitimer(signal.ITIMER_VIRTUAL, 2 * PATIENCE)
        if not passes(item):
            return item.nodeid
    return ""


class Mutation:
    def pytest_runtestloop(self, session):
        survey = forked(surveyed, session.items)
        assert survey, "The tests must pass first."
        explained = tomllib.loads((HERE / "survivors.toml").read_text("utf-8"))
        tests = list(zip(session.items, survey, strict=True))
        counts, kills = Counter(), Counter()
        for path in (x for x in TARGETS if x.name in sys.argv or len(sys.argv) == 1):
            for place, change, line, code in mutants(path):
                ranked = sorted(
                    ((seconds + 0.01) / (1 + 20 * kills[place, item.nodeid]), k)
                    for k, (item, (seconds, lines)) in enumerate(tests)
                    if (str(path), line) in lines
                )
                spent = itertools.accumulate(survey[k][0] for _, k in ranked)
                affordable = ranked[: max(sum(x < PATIENCE for x in spent), 1)]
                chosen = [session.items[k] for _, k in affordable]
                test = forked(killer, code, chosen)
                kills[place, test] += 1
                known = any(change in x for x in explained.get(place, {}).values())
                outcome = "killed" if test != "" else "explained" if known else "SURVIVED"
                counts[outcome] += 1
                if outcome == "SURVIVED":
                    print(f"{place}, line {line}: {change}", flush=True)
        print(dict(counts))
        session.testsfailed = counts["SURVIVED"]
        return True


if __name__ == "__main__":
    options = ["-qs", "-p", "no:xdist", "-k", "not compiled and not depth"]
    sys.exit(pytest.main([*options, *map(str, TESTS)], plugins=[Mutation()]))
