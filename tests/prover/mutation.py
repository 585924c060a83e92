"""Mutation testing: each small fault in the trusted rules must fail a test, or be explained.

    python tests/prover/mutation.py [--quick] [--again LOG] [kernel.py ties.py:_reads ...]

Each fault runs in a forked process, against the tests that reach its line. `survivors.toml` has
the explanations. mutmut is not used because it skips decorated functions and tables of lambdas.
"""

import argparse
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
TRUSTED = "kernel lemmas conditions ties positivity scope exact/interior"
TARGETS = [SOURCE / f"prover/trusted/{name}.py" for name in TRUSTED.split()]
TARGETS += [SOURCE / "ir/derivative.py", SOURCE / "ir/primitives.py"]
DIRECT = [HERE / "trusted", HERE.parent / "ir"]
TESTS = [*DIRECT, HERE.parent / "categories/recurrence"]
TESTS += [HERE / f"test_{name}.py" for name in ("kinks", "domains", "expressions", "learners")]
# Seconds of tests for one fault, likeliest and quickest first. An explained one gets the fewer.
PATIENCE, GLANCE = 20, 1
HANG = 10  # seconds of one test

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


def is_exempt(node):
    """Patterns, and the checks that never fire in correct code."""
    match node:
        case ast.Assert() | ast.pattern() | ast.keyword("strict", ast.Constant()):
            return True
        case ast.Expr(ast.Call(ast.Name("assert_never"))):
            return True
    return False


def described(before, after):
    """A change in one line. A long start that both texts share is cut."""
    before, after = (" ".join(text.split()) for text in (before, after))
    shared = sum(itertools.takewhile(bool, map(str.__eq__, before, after)))
    start = before.rfind(" ", 0, max(shared - 30, 0)) + 1
    return " => ".join("… " * bool(start) + text[start:][:70].strip() for text in (before, after))


def sites(node, owner=None, line=0):
    """Each node in a function's body, with its parent's field, its function and its line."""
    for field, value in ast.iter_fields(node):
        if field in ("annotation", "returns", "decorator_list", "args") and not isinstance(
            node, ast.Call
        ):
            continue
        for k, child in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(child, ast.AST) and not is_exempt(child):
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
        # A lone name or number would not say which one of its function is meant.
        shown = parent if isinstance(node, ast.Name | ast.Constant) else node
        for fault in faults(node):
            new = ast.copy_location(copy.copy(fault), node)
            setattr(parent, field, [*old[:k], new, *old[k + 1 :]] if type(old) is list else new)
            code = compile(ast.fix_missing_locations(tree), str(path), "exec")
            after = ast.unparse(parent if shown is parent else new)
            setattr(parent, field, old)
            yield f"{path.name} {owner}", described(ast.unparse(shown), after), line, code


def parts(code):
    """The code of a module's functions, methods and lambdas, but not of those within them."""
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType) and "<locals>" not in inner.co_qualname:
            yield inner
            yield from parts(inner)


def loaded(path):
    """For each part of a module, the functions in memory that run it."""
    functions = [x for x in gc.get_objects() if isinstance(x, types.FunctionType)]
    functions = [x for x in functions if x.__code__.co_filename == str(path)]
    module = compile(path.read_text("utf-8"), str(path), "exec")
    return [[x for x in functions if x.__code__ == part] for part in parts(module)]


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
        if sys.gettrace() is None:  # a RecursionError ends tracing, so any line may have run since
            lines |= {(name, line) for name in dict(lines) for line in range(1000)}
        sys.settrace(None)
        found.append(((time.process_time() - start) / 3, lines))  # tracing slows it that much
    return found


def killer(functions, code, items):
    """The first test that fails once the functions have this code, or "" if all pass."""
    gc.freeze()  # a collection would copy every page of the parent
    for own, part in zip(functions, parts(code), strict=True):
        for function in own:
            function.__code__ = part
    for item in items:
        signal.setitimer(signal.ITIMER_VIRTUAL, HANG)
        if not passes(item):
            return item.nodeid
    return ""


class Mutation:
    def __init__(self, options):
        self.options, self.kills = options, Counter()
        self.again = options.again and options.again.read_text("utf-8")
        # A change is listed once for each fault that it describes and that survives.
        self.unused = Counter(
            (place, change)
            for place, reasons in tomllib.loads(
                (HERE / "survivors.toml").read_text("utf-8")
            ).items()
            for changes in reasons.values()
            for change in changes
            if self.is_chosen(place, change)
        )

    def is_chosen(self, place, change):
        names = {place.split()[0], place.replace(" ", ":")}
        if self.options.places and names.isdisjoint(self.options.places):
            return False
        return not self.again or any(
            line.startswith(f"{place},") and line.endswith(f": {change}")
            for line in self.again.splitlines()
        )

    def tests_for(self, place, line, patience):
        ranked = sorted(
            (test for test in self.tests if line in test[2]),
            key=lambda test: (test[1] + 0.01) / (1 + 20 * self.kills[place, test[0].nodeid]),
        )
        spent = itertools.accumulate(seconds for _, seconds, _ in ranked)
        return [item for item, *_ in ranked[: max(sum(x < patience for x in spent), 1)]]

    def outcomes(self, path):
        functions = loaded(path)
        for place, change, line, code in mutants(path):
            if not self.is_chosen(place, change):
                continue
            known = self.unused[place, change] > 0
            patience = GLANCE if known or self.options.quick else PATIENCE
            items = self.tests_for(place, (str(path), line), patience)
            test = forked(killer, functions, code, items)
            self.kills[place, test] += 1
            if test != "":
                yield "killed"
            elif known:
                self.unused[place, change] -= 1
                yield "explained"
            else:
                print(f"{place}, line {line}: {change}", flush=True)
                yield "SURVIVED"

    def pytest_runtestloop(self, session):
        survey = forked(surveyed, session.items)
        assert survey, "The tests must pass first."
        self.tests = [(item, *found) for item, found in zip(session.items, survey, strict=True)]
        files, total = {x.split(":")[0] for x in self.options.places}, Counter()
        for path in (x for x in TARGETS if x.name in files or not files):
            total += (counts := Counter(self.outcomes(path)))
            print(f"{path.name}: {dict(counts)}", flush=True)
        for place, change in self.unused.elements():
            print(f"No survivor needs this explanation. {place}: {change}")
        print(f"{total.total()} faults: {dict(total)}")
        session.testsfailed = total["SURVIVED"]
        return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("places", nargs="*", help="files, or functions as in ties.py:_reads")
    parser.add_argument("--again", type=Path, metavar="LOG", help="only an earlier run's survivors")
    parser.add_argument("--quick", action="store_true", help="only a second of the direct tests")
    options = parser.parse_args()
    if unknown := {x.split(":")[0] for x in options.places} - {x.name for x in TARGETS}:
        parser.error(f"not among the targets: {', '.join(sorted(unknown))}")
    flags = ["-qs", "-p", "no:xdist", "-m", "", "-k", "not compiled and not depth"]
    paths = map(str, DIRECT if options.quick else TESTS)
    sys.exit(pytest.main([*flags, *paths], plugins=[Mutation(options)]))
