"""Reading matrix notation back as a mathematician would, knowing nothing of how it was printed.

Vectors are columns, products must conform, and only a scalar is ever broadcast. Subscripts pick
along an array's first axes. The sizes of 𝟏, 𝐈, 𝐞, 𝐌 and 0 are unknowns that the context must fix,
so each value has its shape at once and its entries later. Those are NumPy arrays or tensors.
"""

import functools
import itertools
import operator

import numpy as np
import sympy as sp
from display.math.tex_atoms import Atom, atoms, split


class Unreadable(AssertionError):
    pass


def need(condition, complaint):
    if not condition:
        raise Unreadable(complaint)


class Unknown:
    equals = None


def known(size):
    while isinstance(size, Unknown) and size.equals is not None:
        size = size.equals
    return size


def conform(first, second):
    need(len(first) == len(second), f"{len(first)} axes meet {len(second)}")
    for pair in zip(first, second, strict=True):
        a, b = sorted(map(known, pair), key=lambda x: not isinstance(x, Unknown))
        if isinstance(a, Unknown) and a is not b:
            a.equals = b
        need(known(a) == b, f"a length of {a} meets one of {b}")


class Value:
    """A scalar has no axes, and a vector two."""

    def __init__(self, shape, entries):
        self._full, self._entries = tuple(shape), entries

    @property
    def shape(self):
        shape = tuple(map(known, self._full))
        return () if all(n == 1 for n in shape) else shape

    @functools.cached_property
    def array(self):
        array = self._entries()
        return array if self.shape or not getattr(array, "shape", ()) else array.reshape(())


ZERO = Value((), lambda: 0.0)  # of any shape


def given(array):
    """A vector is a column. Beyond two axes, those of length 1 do not count."""
    shape = getattr(array, "shape", ())
    shape = tuple(n for n in shape if n != 1 or len(shape) == 2)
    shape += (1,) * (len(shape) == 1)
    return Value(shape, lambda: array.reshape(shape) if shape else array)


def entrywise(function, *values):
    vanishes = {operator.mul: any, operator.neg: any, operator.add: all}.get(function)
    if vanishes and vanishes(x is ZERO for x in values):
        return ZERO
    shapes = [x.shape for x in values if x.shape]
    for shape in shapes[1:]:
        conform(shapes[0], shape)
    return Value(shapes[0] if shapes else (), lambda: function(*(x.array for x in values)))


def times(a, b):
    if not (a.shape and b.shape):
        return entrywise(operator.mul, a, b)
    need(len(a.shape) == len(b.shape) == 2, "a product of arrays that are no matrices")
    conform(a.shape[1:], b.shape[:1])
    return Value((a.shape[0], b.shape[1]), lambda: a.array @ b.array)


def square(x):
    need(len(x.shape) == 2, "no matrix")
    conform(x.shape[:1], x.shape[1:])
    return x


def softmax(x):
    """Of a vector, or of each row of a matrix."""
    e = np.exp(x)
    return e / e.sum(axis=0 if x.shape[1] == 1 else 1, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


RELATIONS = {"<": "lt", ">": "gt", "le": "le", "ge": "ge", "=": "eq", "ne": "ne"}
REDUCTIONS = {"sum": sum, "prod": np.prod, "max": np.max, "argmax": np.argmax}
NUMPY = "exp log expm1 log1p logaddexp tanh sinh cosh sin cos tan arcsin arctan atan2 sign"
FUNCTIONS = {name: getattr(np, name) for name in NUMPY.split()} | {
    "max": np.maximum,
    "min": np.minimum,
    "sigma": sigmoid,
    "sigmoid": sigmoid,
    "logistic": sigmoid,
    "softplus": lambda x: np.logaddexp(x, 0),
    "erf": np.vectorize(lambda x: float(sp.erf(x))),
}
OF_MATRICES = ("diag", "tr", "det", "softmax", "onehot", "tril", "triu")


class Reader:
    """`values` and `functions` are by their LaTeX. `home` makes arrays: NumPy, or else symcat."""

    def __init__(self, latex, values, functions=None, home=np):
        self.home, self.functions = home, FUNCTIONS | (functions or {})
        self.number = np.float64 if home is np else sp.Rational
        self.given = {self._parts(atoms(name))[0]: x for name, x in values.items()}
        self.equations, self.memo = {}, {}
        row = atoms(latex)
        lines = row[0].parts if row[0].head == "aligned" else [((), row)]
        self._keys = [self._define(cells) for cells in lines]

    def first(self):
        return self.array(self._keys[0], ())

    # Names and equations

    def _define(self, cells):
        *row, last = sum(cells, ())
        is_note = last.head == "(" and split(last.parts[0], "<")[1]
        ranges = _ranges(last.parts[0]) if is_note else {}
        *names, formula = split(row if is_note else [*row, last], "=")[0]

        def is_index(part):
            return part[0].head == "-" or any((atom,) in ranges for atom in part)

        for name in names or [(Atom("result"),)]:
            key, subscripts, at, _ = self._parts(name, is_index)
            self.given.pop(key, None)
            self.equations.setdefault(key, []).append((subscripts, at, ranges, formula))
        return key

    def _parts(self, row, is_index=None):
        """A name's key, subscripts and indices, and the rest of the row, which is never empty.

        Without `is_index` it is a name that is given.
        """
        first, *rest = row
        if first.head == "nabla" or _is_derivative(first):
            error, inner = (x[1:] for x in first.parts) if first.parts else (rest[:1], first.below)
            key, *place, _ = self._parts(inner, is_index)
            left = [Atom("", above=first.above), *rest[not first.parts :]]
            return ("nabla", tuple(error), key), *place, left
        if first in (Atom("U"), Atom("r")) and rest and rest[0].head == "[":
            key, *place, _ = self._parts(rest[0].parts[0], is_index)
            return (first.head, key), *place, rest
        has_layer = first.above and first.above[0].head == "("
        marks = [first.above[0].parts[0] if has_layer else (), first.below]
        marks = [[x for x in split(own, ",")[0] if x] for own in marks]
        labels = [tuple(x for x in own if not (is_index and is_index(x))) for own in marks]
        subscripts = [x for own in marks for x in own if is_index and is_index(x)]
        left = [Atom("", above=first.above[bool(has_layer) :]), *rest]
        at = []
        if rest and _is_indexing(rest[0]) and not left[0].above:
            at, left = [x for x in split(rest[0].parts[0], ",")[0] if x != (Atom("ldots"),)], rest
        return (first.head, *labels), subscripts, at, left

    def _named(self, row, scope):
        """The value of the name that a row starts with. Its marks are labels if they can be."""
        marks = []
        self._parts(row, marks.append)
        for count in range(len(marks) // 2 + 1):
            for chosen in itertools.combinations(reversed(range(len(marks) // 2)), count):
                answers = itertools.cycle(k in chosen for k in range(len(marks) // 2))
                key, subscripts, at, left = self._parts(row, lambda _, own=answers: next(own))
                if key in self.given or key in self.equations:
                    array = self.array(key, tuple(self.integer(x, scope) for x in subscripts))
                    return self._indexed(array, at, scope) if at else array, left
        raise Unreadable(f"{row[0]} is not defined")

    def __getitem__(self, name):
        return self._named(atoms(name), {})[0]

    def array(self, key, subscripts):
        if (key, subscripts) not in self.memo:
            self.memo[key, subscripts] = None
            self.memo[key, subscripts] = self._array(key, subscripts)
        need(self.memo[key, subscripts], f"{key} is defined by itself")
        return self.memo[key, subscripts]

    def _array(self, key, subscripts):
        if key in self.given:
            return _member(self.given[key], subscripts)
        found = []
        for own, at, ranges, formula in self.equations[key]:
            if len(own) < len(subscripts):
                return _member(
                    self.array(key, subscripts[: len(own)]).array, subscripts[len(own) :]
                )
            pairs = list(zip(own, subscripts, strict=False))
            letters = [x for x in ranges if any(x[0] in part for part in own)]
            scopes = self._scopes({x: ranges[x] for x in letters}, {})
            scopes = [x for x in scopes if all(self.integer(part, x) == k for part, k in pairs)]
            if own[len(subscripts) :]:
                if (
                    last := max((self.integer(own[len(pairs)], x) for x in scopes), default=-1)
                ) >= 0:
                    found.append(
                        _family([self.array(key, (*subscripts, k)) for k in range(last + 1)])
                    )
            elif at:
                others = {x: n for x, n in ranges.items() if x not in letters}
                found += (self._filled(at, formula, self._scopes(others, x)) for x in scopes)
            else:
                found += (
                    ZERO if formula == (Atom("0"),) else self.value(formula, x) for x in scopes
                )
        need(len(found) == 1, f"{key} has {len(found)} definitions at {subscripts}")
        return found[0]

    def _scopes(self, ranges, scope):
        picks = itertools.product(*(range(self.integer(n, scope)) for n in ranges.values()))
        return [scope | dict(zip(ranges, x, strict=True)) for x in picks]

    def _filled(self, at, formula, scopes):
        """An array that is defined part by part."""
        parts = []
        for scope in scopes:
            place, value = [self._index(x, scope) for x in at], self.value(formula, scope)
            parts.append((place, value))
        sizes = [Unknown() if x == slice(None) else 0 for x in parts[0][0]]
        for place, value in parts:
            if value.shape:
                conform(value.shape, _lengths(place, sizes))
            ends = (x.stop if isinstance(x, slice) else x + 1 for x in place)
            sizes = [n if end is None else max(n, end) for n, end in zip(sizes, ends, strict=True)]

        def entries():
            array = np.full(self._fixed(sizes), np.nan)
            for place, value in parts:
                target = array[(*place, ...)]
                target[...] = np.reshape(value.array, target.shape) if value.shape else value.array
            return array.reshape(-1, 1) if len(sizes) == 1 else array

        return Value(sizes + [1] * (len(sizes) == 1), entries)

    # Indices

    def integer(self, row, scope):
        value = self.value(row, scope)
        need(not value.shape, "an array stands for an integer")
        return int(value.array) if self.home is np else value.array

    def _index(self, row, scope):
        if (ends := split(row, ":")[0])[1:]:
            return slice(*(self.integer(x, scope) if x else None for x in ends))
        value = self.value(row, scope)
        need(value.shape[1:] in ((), (1,)), "an index is neither an integer nor a vector")
        return value.array[:, 0].astype(int) if value.shape else self.integer(row, scope)

    def _indexed(self, value, at, scope):
        """A row of a matrix is a row. An index that is out of range is an error."""
        place, shape = [self._index(x, scope) for x in at], value.shape
        need(sum(np.ndim(x) for x in place) <= 1, "two arrays of indices may pair up or cross")
        if not shape and not any(place):  # a scalar is a matrix of one entry
            return value
        if len(place) == 1 and len(shape) == 2 and 1 in shape:
            place.insert(shape.index(1), 0)
        need(len(place) == len(shape), f"{len(place)} indices for the shape {shape}")
        for x, n in zip(place, shape, strict=True) if self.home is np else ():
            ends = [x.start or 0, (x.stop or 1) - 1] if isinstance(x, slice) else np.ravel(x)
            is_open = isinstance(known(n), Unknown)
            need(all(k >= 0 and (is_open or k < n) for k in ends), f"{x} is outside 0 to {n}")

        def entries():
            array = value.array
            for axis, x in reversed(list(enumerate(place))):
                array = array[(slice(None),) * axis + (x,)]
            return array.reshape(self._fixed(lengths))

        return Value(lengths := _lengths(place, shape), entries)

    def _fixed(self, shape):
        sizes = tuple(map(known, shape))
        need(not any(isinstance(n, Unknown) for n in sizes), "nothing says how long it is")
        return sizes

    def _sized(self, shape, make):
        return Value(shape, lambda: make(*self._fixed(shape)))

    # Formulas, from the loosest sign to the tightest

    def value(self, row, scope):
        if (pieces := split(row, "wedge")[0])[1:]:
            holds = all(self.value(x, scope).array for x in pieces)
            return given(np.float64(holds))
        pieces, signs = split(row, *RELATIONS)
        if signs:
            compare = getattr(operator, RELATIONS[signs[0]])
            sides = (self.value(x, scope) for x in pieces)
            return entrywise(lambda a, b: np.where(compare(a, b), 1.0, 0.0), *sides)
        pieces, signs = split(row, "+", "-")
        total = None
        for sign, piece in zip(["+", *signs], pieces, strict=True):
            if piece:
                term = self._term(piece, scope)
                term = entrywise(operator.neg, term) if sign == "-" else term
                total = entrywise(operator.add, total, term) if total else term
        return total

    def _term(self, row, scope):
        for k, atom in enumerate(row):
            if atom.head in REDUCTIONS and atom.below:  # it reaches to the end of the term
                row = (*row[:k], atom._replace(parts=(row[k + 1 :],)))
                break
        pieces, signs = split(row, "odot", "oslash", "/")
        need("oslash" not in signs[:-1], "a ⊘ b ⊙ c has two readings")
        result = None
        for sign, piece in zip(["", *signs], pieces, strict=True):
            if result is ZERO:
                break
            factors, rest = [], [x for x in piece if x.head not in ("cdot", "times")]
            while rest:
                is_bracket = rest[0].head == "["
                factor, rest = self._factor(rest, scope)
                if is_bracket and not factor.shape and self.home is np and not factor.array:
                    return ZERO  # Iverson's bracket is strong: what follows need not exist
                factors.append(factor)
            own = functools.reduce(times, factors)
            arrays = sum(bool(x.shape) for x in factors)
            need(not signs or arrays <= 1, "A B ⊙ C has two readings")
            combine = operator.mul if sign == "odot" else operator.truediv
            result = entrywise(combine, result, own) if sign else own
        return result

    def _factor(self, row, scope):
        """The first factor of a product, and what is left."""
        first, *rest = row
        name = first.head + "'" * first.above.count(Atom("prime"))
        if rest and rest[0].head == "(" and (name in self.functions or name in OF_MATRICES):
            arguments = [self.value(x, scope) for x in split(rest[0].parts[0], ",")[0]]
            value, left = self._applied(name, *arguments), rest
        elif (first._replace(above=()),) in scope or (first,) in scope:  # i², or i′
            letter = (first,) if (first,) in scope else (first._replace(above=()),)
            left = [Atom("") if letter == (first,) else first, *rest]
            value = given(self.number(scope[letter]))
        elif value := self._plain(first, scope):
            left = [Atom(""), *rest] if first.head in REDUCTIONS else row
        else:
            value, left = self._named(row, scope)
        value, rest = self._raised(value, left[0].above, scope), left[1:]
        while rest and _is_indexing(rest[0]):
            value = self._indexed(value, split(rest[0].parts[0], ",")[0], scope)
            value, rest = self._raised(value, rest[0].above, scope), rest[1:]
        return value, rest

    def _raised(self, x, mark, scope):
        match [atom.head for atom in mark]:
            case []:
                return x
            case ["top"]:
                need(len(x.shape) == 2 or x is ZERO, "the transpose of what is no matrix")
                return Value(x.shape[::-1], lambda: x.array.T) if x.shape else x
            case ["-", "top"]:
                return self._raised(self._raised(x, atoms("-1"), scope), mark[1:], scope)
            case ["-", "1"] if x.shape:
                return Value(square(x).shape, lambda: np.linalg.inv(x.array))
            case ["odot", *_]:
                return entrywise(operator.pow, x, self.value(mark[1:], scope))
        exponent = self.value(mark, scope)
        need(not x.shape and not exponent.shape, "a power of a matrix")
        return entrywise(operator.pow, x, exponent)

    def _plain(self, atom, scope):
        """The value of an atom that is no name."""
        home, n, m = self.home, Unknown(), Unknown()
        match atom.head:
            case digits if digits[0].isdigit():
                return given(self.number(digits))
            case "pi":
                return given(np.pi if home is np else sp.pi)
            case "mathbf 1":
                return self._sized((n, 1), lambda *shape: home.ones(shape))
            case "mathbf I":
                return self._sized((n, n), lambda size, _: home.eye(size))
            case "mathbf M":
                return self._sized((n, m), lambda a, b: np.where(self._lower(a, b), 0, -np.inf))
            case "mathbf e":
                k = self.integer(atom.below, scope)
                return self._sized((n, 1), lambda size, _: home.eye(size)[k][:, None])
            case "mathbf 0":
                sizes = [self.integer(x, scope) for x in split(atom.below, "times")[0] if x]
                return self._sized([*sizes, 1][:2] if sizes else (n, m), lambda *x: home.zeros(x))
            case "[" if atom.below:
                ranges = _ranges(atom.below)
                return self._filled(list(ranges), atom.parts[0], self._scopes(ranges, scope))
            case "cases":
                for cells in atom.parts:
                    formula, condition = split(sum(cells, ()), "if", "otherwise")[0]
                    holds = self.value(condition, scope) if condition else given(1)
                    need(not holds.shape, "a case depends on an array")
                    if holds.array:
                        return self.value(formula, scope)
            case "bmatrix":
                rows = [self._joined([self.value(x, scope) for x in own], 1) for own in atom.parts]
                return self._joined(rows, 0)
            case name if name in REDUCTIONS:
                letter, start = split(atom.below, "=")[0]
                span = range(self.integer(start, scope), self.integer(atom.above, scope) + 1)
                terms = [self.value(atom.parts[0], scope | {letter: k}) for k in span]
                need(name == "sum" or not any(x.shape for x in terms), f"{name} of arrays")
                return entrywise(lambda *own: REDUCTIONS[name](own), *terms)
        if not atom.parts or _is_derivative(atom):
            return None
        x, *others = (self.value(part, scope) for part in atom.parts)
        match atom.head, [x.head for x in atom.below], x.shape:
            case "frac", _, _:
                need(not others[0].shape, "a fraction has an array below")
                return entrywise(operator.truediv, x, *others)
            case "sqrt", _, _:
                return entrywise(lambda a: a ** self.number("0.5"), x)
            case ("lvert" | "lfloor") as head, _, _:
                return entrywise(abs if head == "lvert" else np.floor, x)
            case "lVert", ["1"], (_, 1) | (1, _):
                return Value((), lambda: abs(x.array).sum())
            case ("lVert", [] | ["2"], (_, 1) | (1, _)) | ("lVert", ["F"], (_, _)):
                return Value((), lambda: np.sqrt((x.array**2).sum()))
        need(atom.head in "([" and not atom.below, f"{atom.head} of the shape {x.shape}")
        return x

    def _lower(self, rows, columns):
        return self.home.arange(rows)[:, None] >= self.home.arange(columns)

    def _joined(self, blocks, axis):
        if not blocks[1:]:
            return blocks[0]
        shapes = [(Unknown(), Unknown()) if x is ZERO else x.shape or (1, 1) for x in blocks]
        for shape in shapes:
            conform([shapes[0][1 - axis]], [shape[1 - axis]])
        lengths = [known(shape[axis]) for shape in shapes]
        unknowns = [n for n in lengths if isinstance(n, Unknown)]
        fixed = sum(n for n in lengths if n not in unknowns)
        total = Unknown() if unknowns else fixed

        def entries():
            need(not unknowns[1:], "nothing says how the blocks share their length")
            conform(unknowns, [self._fixed([total])[0] - fixed for _ in unknowns])
            ones = (self.home.ones(self._fixed(shape)) for shape in shapes)
            return np.concatenate([x.array * y for x, y in zip(blocks, ones, strict=True)], axis)

        return Value((shapes[0][0], total) if axis else (total, shapes[0][1]), entries)

    def _applied(self, name, x, *others):
        if name not in OF_MATRICES:
            return entrywise(self.functions[name], x, *others)
        if name == "det" and not x.shape:
            return x
        need(len(x.shape) == 2, f"{name} of what is no matrix")
        n, m = x.shape
        match name:
            case "diag" if m == 1:
                return Value((n, n), lambda: np.diag(x.array[:, 0]))
            case "diag":
                return Value((square(x).shape[0], 1), lambda: np.diag(x.array)[:, None])
            case "tr" | "det":
                function = np.trace if name == "tr" else np.linalg.det
                return Value(square(x).shape[:0], lambda: function(x.array))
            case "onehot":
                conform([m], [1])
                columns = self._sized((1, k := Unknown()), lambda _, size: self.home.arange(size))
                return Value((n, k), lambda: np.where(x.array == columns.array, 1.0, 0.0))
        return entrywise({"softmax": softmax, "tril": np.tril, "triu": np.triu}[name], x)


def _ranges(row):
    """i < m, j < n"""
    return dict(split(x, "<")[0] for x in split(row, ",")[0] if x)


def _is_derivative(atom):
    return atom.head == "frac" and atom.parts[0][0].head == "partial"


def _is_indexing(atom):
    return atom.head == "[" and not atom.below and not split(atom.parts[0], *RELATIONS)[1]


def _member(array, subscripts):
    """One of a family. An axis of length 1 takes no subscript."""
    shape = getattr(array, "shape", ())
    axes = [k for k, n in enumerate(shape) if n != 1][: len(subscripts)]
    need(len(axes) == len(subscripts), "more subscripts than axes")
    for axis, k in reversed(list(zip(axes, subscripts, strict=True))):
        need(0 <= k < shape[axis], f"the subscript {k} is outside 0 to {shape[axis]}")
        array = np.take(array, k, axis)
    return given(array)


def _family(members):
    if all(x is ZERO for x in members):
        return ZERO
    first = entrywise(lambda *own: np.stack(np.broadcast_arrays(*own)), *members)
    shape = (len(members), *(n for n in first.shape if n != 1))
    shape += (1,) * (len(shape) == 1)
    return Value(shape, lambda: first._entries().reshape([known(n) for n in shape]))


def _lengths(place, shape):
    """The shape of a part of an array. A single place in a matrix leaves a row or a column."""

    def length(x, n):
        if isinstance(x, slice):
            return n if x.stop is None else x.stop - x.start
        return len(x) if np.ndim(x) else 1

    own = [length(x, n) for x, n in zip(place, shape, strict=True)]
    own = own if len(own) == 2 else [n for n in own if n != 1]
    return own + [1] * (2 - len(own))
