"""Random programs that use every kind of term, index and scan, and stay of moderate size."""

import math
from fractions import Fraction

from symcat.ir import terms as t
from symcat.ir.deltas import guarded
from symcat.ir.index import Index, Letter, Table, axis, fresh
from symcat.ir.program import Equation, Program, Scan
from symcat.ir.variables import Var

SIZES = (1, 2, 3, 5, 8, 9, 17, 33)
MOST = 700  # values of one body that the oracle has to compute


def array(name, *sizes):
    return Var(name, tuple(map(Index.of, sizes)))


class Generator:
    """A scope maps the running letters to their sizes. `inputs` grows as operands are needed."""

    def __init__(self, random, inputs=()):
        self.random, self.inputs, self.ready = random, list(inputs), list(inputs)
        self.sizes = random.sample(SIZES, 3)
        self.scans = []  # the variables, time letter, length and direction of each open scan

    def program(self):
        steps = self.steps()
        outputs = [self.ready[-1], *self.random.choices(self.ready, k=2)]
        return Program(tuple(self.inputs), steps, tuple(outputs))

    def products(self):
        """Guarded sums of products, which share operands and costly functions of them."""
        random, steps = self.random, []
        self.sizes = random.sample(range(2, 6), 3)
        letters = [Letter("axis", 0), Letter("axis", 1), fresh(), fresh()]
        sizes = dict(zip(letters, random.choices(self.sizes, k=4), strict=True))

        def some(count):
            return {k: sizes[k] for k in random.sample(letters[: len(scope)], count)}

        def guard():
            if random.random() < 0.3:
                own = some(2)
                return t.Compare(">", self.entry(own, self.new_input(own)), t.ZERO)
            return self.test(some(2))

        def operand(own):
            self.inputs.append(array("x", *own.values()))
            x = t.entry(self.inputs[-1], *map(Index.of, own))
            return random.choice([x, x, t.apply("tanh", x), (2 + x) ** -1, self.entry(own)])

        scope = letters[: random.choice([3, 3, 4])]
        factors = [operand({k: sizes[k] for k in letters[n:][:3:2] if k in scope}) for n in (0, 1)]
        factors += [operand({k: sizes[k] for k in letters[1:3]}), operand(some(1))]
        guards = [guard() for _ in range(3)]
        if random.random() < 0.5:  # an outer product with an array of its own
            own = {k: sizes[k] for k in scope}
            body = guarded(guards[: random.randint(0, 1)], operand(some(1)) * operand(some(1)))
            body = t.substitute(body, {k: axis(n) for n, k in enumerate(own)})
            steps.append(Equation(array("p", *own.values()), body))
            factors[0] = t.entry(steps[0].var, *map(Index.of, own))
        for _ in range(3):
            body = t.mul(*factors[:3], *random.sample(factors, random.randint(0, 2)))
            for condition in random.sample(guards, random.randint(0, 2)):
                body = t.select(condition, *random.choice([(body, t.ZERO)] * 3 + [(t.ZERO, body)]))
            for letter in scope[2:]:
                body = t.summed(letter, Index.of(sizes[letter]), body)
            steps.append(Equation(array("v", *(sizes[k] for k in letters[:2])), body))
        return Program(tuple(self.inputs), tuple(steps), tuple(step.var for step in steps[-3:]))

    def steps(self):
        return tuple(self.step() for _ in range(self.random.randint(1, 4)))

    def shape(self, rank):
        sizes = self.random.choices(self.sizes, k=rank)
        while math.prod(sizes) > MOST // 2:
            sizes[sizes.index(max(sizes))] = 4
        return sizes

    def step(self):
        if self.random.random() < 0.75:
            return self.equation(array("v", *self.shape(self.random.randint(0, 3))))
        sizes = self.shape(self.random.randint(1, 3))
        return self.scan(sizes, self.random.randrange(len(sizes)), [])

    def scan(self, sizes, along, inherited):
        own = inherited or [array("h", *sizes) for _ in range(self.random.randint(1, 3))]
        reverse = self.random.random() < 0.5
        self.scans.append((own, along, sizes[along], reverse))
        nested = along + 1 < len(sizes) and self.random.random() < 0.4
        cut = self.random.randrange(len(own)) if nested else len(own)
        body = [self.equation(var) for var in own[:cut]]
        body += [self.scan(sizes, along + 1, own[cut:])] if nested else []
        self.scans.pop()
        return Scan(along, Index.of(sizes[along]), reverse, tuple(body))

    def equation(self, var):
        scope = {Letter("axis", k): int(size) for k, size in enumerate(var.shape)}
        body = self.term(scope, self.random.randint(1, 3))
        self.ready.append(var)
        # Squashing keeps a recurrence from amplifying rounding errors.
        return Equation(var, t.apply("tanh", body / 16) if self.scans else body)

    def term(self, scope, depth):
        random = self.random

        def below():
            return self.term(scope, depth - 1)

        match random.randrange(12) if depth > 0 else random.choice([0] * 8 + [12, 13]):
            case 0:
                return self.entry(scope)
            case 1 | 2:
                return below() + random.choice([1, -1, Fraction(1, 3)]) * below()
            case 3:
                return below() * below()
            case 4:
                return t.apply(random.choice(["tanh", "atan", "abs"]), below())
            case 5:
                return t.apply(random.choice(["max", "min"]), below(), below())
            case 6:
                return t.select(self.test(scope), below(), random.choice([t.ZERO, below()]))
            case 7:
                sides = (self.entry(scope, self.new_input(scope)) for _ in range(2))
                return t.select(t.Compare(random.choice([">", "!="]), *sides), below(), below())
            case 8:
                return below() * (1 + below() ** 2) ** random.choice([-1, Fraction(-1, 2)])
            case 9 | 10 | 11:
                return self.reduction(scope, depth)
            case 12:
                return t.count(self.affine(scope)) / 32
        return t.number(Fraction(random.randint(-3, 3), 2))

    def reduction(self, scope, depth):
        random, ranges = self.random, {}
        for _ in range(random.randint(1, 2)):
            room = MOST * 4 // math.prod({**scope, **ranges}.values())
            ranges[fresh()] = max(1, min(random.choice(self.sizes), room))
        inner, kind = {**scope, **ranges}, t.Monoid.MAX if random.random() < 0.15 else t.Monoid.SUM
        body = self.term(inner, depth - 1) * self.entry(inner)
        guards = [self.test(inner) for _ in range(random.choice([0, 0, 1, 2]))]
        if scope and random.random() < 0.3:
            letter = random.choice(list(scope))
            place = random.choice([self.affine(ranges), self.lookup(ranges, scope[letter])])
            guards.append(t.vanishes(Index.of(letter) - place))
        body = guarded(guards, body)
        for letter, size in ranges.items():
            body = t.reduced(kind, letter, Index.of(size), body)
        return body / (1 if kind is t.Monoid.MAX else math.isqrt(math.prod(ranges.values())))

    def affine(self, scope):
        letters = self.random.sample(list(scope), min(len(scope), self.random.randint(1, 2)))
        parts = (Index.of(k) * self.random.choice([1, 1, 1, 2, -1, -3]) for k in letters)
        return sum(parts, Index.of(self.random.choice([0, 0, -1, 2, 7])))

    def lookup(self, scope, size):
        letter = self.random.choice(list(scope))
        return Table(self.random.choices(range(size), k=scope[letter])).at(Index.of(letter))

    def test(self, scope):
        index = self.affine(scope) // self.random.choice([1, 1, 1, 2])
        return self.random.choice([t.nonnegative, t.nonnegative, t.vanishes])(index)

    def new_input(self, scope):
        sizes = self.random.sample(list(scope.values()), self.random.randint(0, len(scope)))
        self.inputs.append(array("x", *sizes[:3]))
        self.ready.insert(0, self.inputs[-1])
        return self.inputs[-1]

    def entry(self, scope, var=None):
        """Any entry that exists, under whatever guards make it so."""
        random, fixed, guards = self.random, {}, []
        if var is None and self.scans and random.random() < 0.5:
            level = random.randrange(len(self.scans))
            own, along, length, reverse = self.scans[level]
            var = random.choice(own)
            fixed = {k: axis(k) for _, k, _, _ in self.scans[:level]}
            fixed[along] = axis(along) + random.choice([1, 1, 2]) * (1 if reverse else -1)
            guards = [t.nonnegative(fixed[along]), t.nonnegative(length - 1 - fixed[along])]
        elif var is None:
            is_new = not self.ready or random.random() < 0.3
            var = self.new_input(scope) if is_new else random.choice(self.ready[-4:])
            fixed = {k: axis(k) for own, k, _, _ in self.scans if var in own}
        at, unused = [], dict(scope)
        for k, size in enumerate(map(int, var.shape)):
            fitting = [letter for letter, n in unused.items() if n == size]
            if k in fixed:
                at.append(fixed[k])
            elif fitting and random.random() < 0.8:
                at.append(Index.of(letter := random.choice([fitting[0], *fitting])))
                del unused[letter]
            elif scope and random.random() < 0.3:
                at.append(random.choice([self.lookup(scope, size), self.affine(scope) % size]))
            else:
                at.append(self.affine(scope) * random.choice([1, 1, 1, 1, 10**6]))
                guards += [t.nonnegative(at[-1]), t.nonnegative(size - 1 - at[-1])]
        return guarded(guards, t.entry(var, *at))
