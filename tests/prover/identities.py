"""Random cases from the families in identities.txt, as source text that two dialects can run."""

import random
import re
from pathlib import Path
from typing import NamedTuple

SIZES = ("m", "n", "T")
SHAPES = {
    name: shape
    for names, shape in {
        "a b p k": "()",
        "x y w": "(n,)",
        "t": "(m,)",
        "s r": "(T,)",
        "d": "(2 * n,)",
        "D": "(2 * n + 1,)",
        "E": "(3 * n,)",
        "L": "(T * q,)",
        "A B": "(n, n)",
        "W V": "(m, n)",
        "X Y": "(T, n)",
        "C": "(T, m, n)",
        "I": "(2 * n + 2, 2 * n + 2)",
        "K": "(3, 3)",
    }.items()
    for name in names.split()
}
INTEGER, LABELS = "k", "t"  # any integer, and integers below n
SEQUENCES = ("s", "r", "L", "X", "Y")  # a morphism's inputs, which no cell reads from outside


def _functions(arguments, bodies):
    return [f"lambda {arguments}: {body}" for body in bodies.split("; ")]


_UNARY = "_; _ * _; tanh(_); sigma(_); sigma(_); c * _ + 1; exp(-_); maximum(_, 0); _ / (1 + _ * _)"
# The choices for each name. One may read those before it.
DRAWN = {
    "q": ["2", "3", "4", "n", "n", "m"],
    "c": ["b", "b", "b", "-b", "1 - b", "a * b", "exp(-b)", "frac(9, 10)", "frac(2)", "frac(-1)"],
    "h0": ["a", "a", "frac(0)", "frac(1)", "a - b"],
    "f": _functions("_", _UNARY),
    "g": _functions("_", _UNARY),
    "H": _functions("_, __", "_ * __ * __; f(_ - 2 * __); exp(_) * __; _ / (1 + __ * __)"),
    "sym": _functions("_, __", "f(_ * __); f(_ + __); f(_) * f(__); abs(_ - __); (_ - __)**2"),
    "up": _functions(
        "_", "exp(_); tanh(_); 2 * _ - a; _**3; maximum(_, 0); 1 / (1 + exp(-_)); log(1 + exp(_))"
    ),
    "down": _functions("_", "-_; exp(-_); _ * _; abs(_); a * _; sigma(_); _**3 - _; 1 / _"),
    "u": ["x", "x", "x", "g(x)", "x * w", "x - a * w", "B @ x"],
    "v": ["y", "y", "g(y)", "x + y", "y * y"],
    "z": ["s", "s", "g(s)", "s * r", "a * s + 1"],
    "G": ["r", "r", "1 - r", "1 / (1 + exp(-r))", "b * r"],
    "U": ["W", "W", "g(W)", "W * x", "W + V"],
    "N": ["A", "A", "A", "A.T", "A + a * eye(n)", "A * B", "A.T @ A + eye(n)"],
    "softmax": ["lambda _: exp(_) / exp(_).sum(axis=-1, keepdims=True)"],
    "conv": ["lambda _, __: (sliding_window_view(_, (3, 3)) * __).sum(axis=(2, 3))"],
    "pool": ["lambda _: _.reshape(n, 2, n, 2).max(axis=3).max(axis=1)"],
}
# What is put around the left side and the right.
CONTEXTS = [("{}", "{}")] * 5 + [
    ("g({})", "g({})"),
    ("(({}) + 1)**2", "(lambda _: _ * _ + 2 * _ + 1)({})"),
    ("a * (({}) - b)", "({}) * a - a * b"),
    ("total({}) / 2", "total(({}) / 2)"),
]
# Mistakes that fit any family: they show only at one value, or only at larger sizes.
SLIPS = {
    "c": ["abs(c)", "when(Eq(c, 0), 1, c)", "when(Eq(c, 1), 0, c)"],
    "u": ["(u * (arange(n) < 4))", "np.where(u == 0, 1, u)"],
    "z": ["(z * (arange(T) != 4))", "z[::-1]"],
    "f": ["g"],
}
# Where a side gains 1. A prover that loses one of its cases does not see it.
CORNERS = [
    "Eq(b, 0)",
    "Eq(b, 1)",
    "Eq(b, -1)",
    "b < 0",
    "Eq(a, 0)",
    "a < 0",
    "Eq(n, 1)",
    "Eq(T, 1)",
]
LOOPS = {"Sum", "Prod", "array", "scan", "before", "last", "inv", "solve", "C", "sym", "H"}


def _sections():
    text = Path(__file__).with_suffix(".txt").read_text()
    text = re.sub(r"\n +", " ", re.sub(r"(?m)^#.*\n", "", text))
    _, *parts = re.split(r"(?m)^\[(.+)\]$", text)
    return {
        name: body.strip().splitlines() for name, body in zip(parts[::2], parts[1::2], strict=True)
    }


FAMILIES = _sections()
CONSTRUCTIONS = dict(line.rsplit(": ", 1) for line in FAMILIES.pop("constructions"))
_VARIANT, _CHOICE = re.compile(r"<<(.*?)>>"), re.compile(r"\{(.*?)\}")


def words(*sources):
    return set(re.findall(r"(?<![\w.])[A-Za-z]\w*", " ".join(sources)))


class Case(NamedTuple):
    """`fixed` has the sizes that are numbers, and `drawn` the source of each name that varies."""

    lhs: str
    rhs: str
    assuming: tuple = ()
    drawn: dict = {}  # noqa: RUF012
    fixed: dict = {}  # noqa: RUF012

    @property
    def words(self):
        return words(self.lhs, self.rhs, *self.assuming, *self.drawn.values())

    def shapes(self, sizes):
        """The shape of each array that it reads."""
        sizes = {**sizes, "q": eval(self.drawn.get("q", "1"), dict(sizes))}
        return {name: eval(SHAPES[name], sizes) for name in sorted(self.words & SHAPES.keys())}

    def define(self, names):
        """Add the drawn names to a dialect's, which has the sizes and arrays."""
        for name, source in self.drawn.items():
            names[name] = eval(source, names)
        return names

    def __str__(self):
        given = [f"{name} = {x}" for name, x in (self.fixed | self.drawn).items()]
        assumed = f"  if {'; '.join(self.assuming)}" * bool(self.assuming)
        return f"{self.lhs}  =  {self.rhs}{assumed}" + f"  with {'; '.join(given)}" * bool(given)


def _resolved(family, draw, mutate):
    """Choices that are spelt alike go together, and so do variants with as many options."""
    turn = draw.randrange(2520)
    text = _VARIANT.sub(lambda x: _options(x[1])[turn % len(_options(x[1]))], family)
    choices = _CHOICE.findall(text)
    wrong = {}
    if mutate and choices:
        spelt = draw.choice(choices)
        wrong[spelt] = draw.randrange(1, len(spelt.split("|")))
    return _CHOICE.sub(lambda x: x[1].split("|")[wrong.get(x[1], 0)], text)


def _options(variant):
    return re.split(r"\|(?![^{]*\})", variant)


def _slipped(source, draw):
    places = list(re.finditer(rf"(?<![\w.])({'|'.join(SLIPS)})\b", source))
    if not places or draw.random() < 0.4:
        return f"{source} + when({draw.choice(CORNERS)}, 1, 0)"
    place = draw.choice(places)
    return source[: place.start()] + draw.choice(SLIPS[place[0]]) + source[place.end() :]


def _fixed(case, draw):
    """Large sizes. Where the judge has to loop in Python, all but one are small."""
    used = [size for size in SIZES if size in words(*case.words, *_lengths(case))]
    sizes = {size: draw.choice([13, 28, 65, 96, 128]) for size in used}
    if case.words & LOOPS or case.assuming:
        sizes = {size: draw.choice([2, 3, 5]) for size in used}
        return sizes | {size: draw.randrange(65, 81) for size in draw.sample(used, bool(used))}
    return sizes if "I" in case.words else sizes | {draw.choice(used): draw.choice([100, 256, 784])}


def _lengths(case):
    return [SHAPES[name] for name in case.words & SHAPES.keys()]


def instance(family, draw, *, mutate):
    slip = mutate and draw.random() < 0.3
    claim, _, assumed = _resolved(family, draw, mutate and not slip).partition(" if ")
    lhs, rhs = claim.split(" = ")
    sides = lhs, _slipped(rhs, draw) if slip else rhs
    sides = [x.format(side) for x, side in zip(draw.choice(CONTEXTS), sides, strict=True)]
    case = Case(*sides, tuple(filter(None, map(str.strip, assumed.split(";")))))
    for name in reversed(DRAWN):
        if name in words(*case.words, *_lengths(case)):
            case = case._replace(drawn={name: draw.choice(DRAWN[name])} | case.drawn)
    return case


def case(kind, seed, *, mutate):
    draw = random.Random(f"{kind} {seed} {mutate}")
    borrows = kind == "large" and draw.random() < 0.6
    section = draw.choice([x for x in FAMILIES if x != "unsatisfiable"]) if borrows else kind
    found = instance(draw.choice(FAMILIES[section]), draw, mutate=mutate)
    return found._replace(fixed=_fixed(found, draw)) if kind == "large" else found
