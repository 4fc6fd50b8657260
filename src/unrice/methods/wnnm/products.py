"""Products of matrices so small that a call to BLAS would cost as much as the arithmetic.

Sizes are given apart from the arrays, and are rounded up into the room that those have to spare.
"""

from unrice.arrays import Floats
from unrice.methods.wnnm.lanes import LANES, compiled, full, load, spread, store, total


@compiled
def multiply(left: Floats, right: Floats, out: Floats, rows: int, inner: int, columns: int) -> None:
    """out[:rows, :columns] = left[:rows, :inner] @ right[:inner, :columns]"""
    for j in range(0, columns, LANES):
        for i in range(0, rows, 8):
            a = b = c = d = e = f = g = h = full(0)
            for k in range(inner):
                values = load(right, k, j)
                a += spread(left, i, k) * values
                b += spread(left, i + 1, k) * values
                c += spread(left, i + 2, k) * values
                d += spread(left, i + 3, k) * values
                e += spread(left, i + 4, k) * values
                f += spread(left, i + 5, k) * values
                g += spread(left, i + 6, k) * values
                h += spread(left, i + 7, k) * values
            store(out, i, j, a)
            store(out, i + 1, j, b)
            store(out, i + 2, j, c)
            store(out, i + 3, j, d)
            store(out, i + 4, j, e)
            store(out, i + 5, j, f)
            store(out, i + 6, j, g)
            store(out, i + 7, j, h)


@compiled
def multiply_row(
    left: Floats, row: int, right: Floats, out: Floats, inner: int, columns: int
) -> None:
    """out[0, :columns] = left[row, :inner] @ right[:inner, :columns]"""
    fours = inner - inner % 4
    for j in range(0, columns, LANES):
        a = b = c = d = full(0)
        for k in range(0, fours, 4):
            a += spread(left, row, k) * load(right, k, j)
            b += spread(left, row, k + 1) * load(right, k + 1, j)
            c += spread(left, row, k + 2) * load(right, k + 2, j)
            d += spread(left, row, k + 3) * load(right, k + 3, j)
        for k in range(fours, inner):
            a += spread(left, row, k) * load(right, k, j)
        store(out, 0, j, (a + b) + (c + d))


@compiled
def dot(a: Floats, row: int, b: Floats, columns: int) -> float:
    """a[row] @ b[0], where both are 0 past `columns`."""
    sums = full(0)
    for j in range(0, columns, LANES):
        sums += load(a, row, j) * load(b, 0, j)
    return float(total(sums))
