"""Random true equations, made by rewriting, and false ones, made by changing one thing."""

import random

import sympy as sp

m, n = sp.symbols("m n", integer=True, positive=True)
x, y = sp.symbols("x y", real=True)
a, b = (sp.IndexedBase(name, shape=(n,), real=True) for name in "ab")
c = sp.IndexedBase("c", shape=(m,), real=True)
long = sp.IndexedBase("d", shape=(2 * n + m,), real=True)
W = sp.IndexedBase("W", shape=(n, m), real=True)
ARRAYS = (a, b, c, long, W)
sigma = sp.Function("sigma", real=True)
INDICES = sp.symbols("i j k l p q r s t u", integer=True)
HALF = sp.Rational(1, 2)


def cases(*branches):
    return sp.Piecewise(*branches[:-1], (branches[-1], True))


# Each takes the left and right forms of its operands, and gives two forms of one value.
UNARY = [
    lambda u, U: (sigma(u), sigma(U)),
    lambda u, U: (sp.exp(u), sp.exp(U)),
    lambda u, U: ((u + 1) ** 2, U**2 + 2 * U + 1),
    lambda u, U: (sp.tanh(u), 2 / (1 + sp.exp(-2 * U)) - 1),
    lambda u, U: (1 / (1 + sp.exp(-u)), (1 + sp.tanh(U / 2)) / 2),
    lambda u, U: (
        sp.exp(-u) / (1 + sp.exp(-u)) ** 2,
        (1 - 1 / (1 + sp.exp(-U))) / (1 + sp.exp(-U)),
    ),
    lambda u, U: (1 - sp.tanh(u) ** 2, 1 / sp.cosh(U) ** 2),
    lambda u, U: (sp.log(1 + sp.exp(u)), U + sp.log(1 + sp.exp(-U))),
    lambda u, U: (sp.sin(u) ** 2, 1 - sp.cos(U) ** 2),
    lambda u, U: (sp.sin(2 * u), 2 * sp.sin(U) * sp.cos(U)),
    lambda u, U: (sp.Abs(u), sp.Max(U, -U)),
    lambda u, U: (sp.Max(u, 0), (U + sp.Abs(U)) / 2),
    lambda u, U: (sp.Max(u, 1), cases((1, U < 1), U)),
    lambda u, U: (sp.sign(u) * u, cases((U, U >= 0), -U)),
    lambda u, U: (u / (1 + u), 1 - 1 / (1 + U)),
    lambda u, U: (1 / (u * (1 - u)), 1 / U + 1 / (1 - U)),
    lambda u, U: (sp.sqrt(4 * u**2 + 4), 2 * (U**2 + 1) / sp.sqrt(U**2 + 1)),
    lambda u, U: (sp.log(2 * u**2 + 2), sp.log(2) + sp.log(U**2 + 1)),
    lambda u, U: (cases((1 / u, u > 0), 0) * u, cases((1, U > 0), 0)),
]
BINARY = [
    lambda u, U, v, V: (u + v, V + U),
    lambda u, U, v, V: (u - 2 * v, U - V - V),
    lambda u, U, v, V: (u * v, V * U),
    lambda u, U, v, V: (u * (v + 3), U * V + 3 * U),
    lambda u, U, v, V: ((u - v) * (u + v), U**2 - V**2),
    lambda u, U, v, V: (u / (1 + v**2), U - U * V**2 / (V**2 + 1)),
    lambda u, U, v, V: (sp.exp(u + v), sp.exp(U) * sp.exp(V)),
    lambda u, U, v, V: (sp.log(u * v), sp.log(U) + sp.log(V)),
    lambda u, U, v, V: (sp.cos(u + v), sp.cos(U) * sp.cos(V) - sp.sin(U) * sp.sin(V)),
    lambda u, U, v, V: (sp.Max(u, v), U + V - sp.Min(U, V)),
    lambda u, U, v, V: (sp.Abs(u * v), sp.Abs(U) * sp.Abs(V)),
    lambda u, U, v, V: (cases((u, v > HALF), 2), cases((2, 2 * V <= 1), U)),
]


class Rewriter:
    """`scope` lists the running indices with their sizes."""

    def __init__(self, seed):
        self.draw = random.Random(seed)

    def leaf(self, scope):
        rows, columns = ([i for i, size in scope if size == own] for own in (n, m))
        options = [v[i] for i in rows for v in (a, a, b)] + [c[j] for j in columns] * 3
        options += [W[i, j] for i in rows for j in columns] * 4
        options += [long[self.draw.choice([2 * i, 2 * i + 1, i + m])] for i in rows[-1:]]
        options += [long[i + j] for i in rows[-1:] for j in columns[-1:]]
        return self.draw.choice([*options, x, y, self.draw.choice([x, a[0], b[n - 1], x - 1])])

    def pair(self, depth, scope=()):
        kind = self.draw.random()
        if depth <= 0:
            return (self.leaf(scope),) * 2
        if kind < 0.3:
            return self.draw.choice(UNARY)(*self.pair(depth - 1, scope))
        if kind < 0.58 or len(scope) >= 3:
            operands = (*self.pair(depth - 1, scope), *self.pair(self.draw.randrange(depth), scope))
            return self.draw.choice(BINARY)(*operands)
        return self.sum(depth, scope)

    def sum(self, depth, scope):
        size = self.draw.choice([n, n, m])
        i, j = INDICES[2 * len(scope) : 2 * len(scope) + 2]
        inner = (*scope, (i, size))
        u, U = self.pair(depth - 1, inner)

        def over(body, index=i, first=0, last=size - 1):
            return sp.Sum(body, (index, first, last))

        def at(index):
            return U.xreplace({i: index})

        def linear():
            v, V = self.pair(min(depth - 1, 1), inner)
            return over(u - v), over(U) - over(V)

        def factor():
            v, V = self.pair(0, scope)
            return over(u * v + v), V * over(U) + size * V

        def exchanged():
            w = self.leaf((*inner, (j, m)))
            return over(u * over(w, j, 0, m - 1)), over(over(U * w), j, 0, m - 1)

        def triangle():
            w = self.leaf((*scope, (j, size)))
            return over(u * over(w, j, 0, i)), over(w * over(U, i, j), j)

        def picked():
            k = self.draw.choice([k for k, own in scope if own == size] or [sp.S.Zero, size - 1])
            delta = sp.KroneckerDelta(i, k)
            return self.draw.choice(
                [(over(delta * u), at(k)), (over((1 - delta) * u), over(U) - at(k))]
            )

        def strided():
            even = cases((at(j / 2), sp.Eq(sp.Mod(j, 2), 0)), 0)
            scattered = over(sp.KroneckerDelta(j, 2 * i) * U)
            other = self.draw.choice([even, scattered])
            return over(u * long[2 * i]), over(other * long[j], j, 0, 2 * size - 1)

        return self.draw.choice(
            [
                lambda: (over(u), over(at(j), j)),
                lambda: (over(u), over(at(size - 1 - j), j)),
                lambda: (over(u), over(at(j - 1), j, 1, size)),
                lambda: (over(u), at(size - 1) + over(U, last=size - 2)),
                lambda: (over(u), at(0) + over(U, first=1)),
                lambda: (over(u) ** 2, over(over(U * at(j)), j)),
                linear,
                factor,
                exchanged,
                triangle,
                picked,
                strided,
            ]
        )()

    def mutated(self, expr):
        """The expression with one sign, index, bound, constant or argument changed."""
        places = list(self.places(expr, ()))
        path, node = self.draw.choice(places)
        changes = [-node, node + 1] if self.draw.random() < 0.3 else []
        if isinstance(node, sp.Indexed):
            (i, *rest), size = node.indices, node.shape[0]
            changes += [node.base[0, *rest], node.base[size - 1 - i, *rest], y]
        elif isinstance(node, sp.Sum):
            (i, first, last), *outer = node.limits
            ranges = [(i, first + 1, last), (i, first, last - 1)]
            changes += [sp.Sum(node.function, limit, *outer) for limit in ranges]
        elif node.is_Rational:
            changes += [node + 1, node * 2, node + sp.Rational(1, 1000)]
        elif node.is_Symbol:
            changes += [x + y - node, 2 * node]
        return self.replaced(expr, path, self.draw.choice(changes or [-node]))

    def places(self, node, path):
        if isinstance(node, sp.Expr):
            yield path, node
        if isinstance(node, sp.Indexed | sp.KroneckerDelta | sp.Mod):
            return
        for k, child in enumerate(
            node.args[:1] if isinstance(node, sp.Sum | sp.Pow) else node.args
        ):
            yield from self.places(child, (*path, k))

    def replaced(self, node, path, new):
        if not path:
            return new
        args = list(node.args)
        args[path[0]] = self.replaced(args[path[0]], path[1:], new)
        return node.func(*args)


def equation(seed, *, mutate):
    """Two sides, or None where SymPy cannot build them or folds them into one."""
    rewriter = Rewriter(f"{seed} {mutate}")
    try:
        lhs, rhs = map(sp.sympify, rewriter.pair(rewriter.draw.choice([1, 2, 2, 3, 3])))
        rhs = rewriter.mutated(rhs) if mutate else rhs
    except (TypeError, ValueError, NotImplementedError):
        return None
    sides = sp.Tuple(lhs, rhs)
    return (
        None if lhs == rhs or sides.has(sp.nan, sp.zoo, sp.oo, sp.I, sp.im, sp.arg) else (lhs, rhs)
    )
