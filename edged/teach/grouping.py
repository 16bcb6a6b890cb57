"""Group windows of sound into scenes, without being told how many there are.

Windows are first gathered into a bounded number of cells, by Ward's rule, so any amount of sound
takes little memory. Cells are then joined while their windows lie close together on average. Two
that keep taking turns, as the moods of one place do, may lie further apart and still be joined.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from edged.dsp.arithmetic import Array
from edged.model.world import priors, whiten

_FLOOR_PLUGIN = "mspc"
"""The first half of its summary is the mean noise floor in each band."""
_FLOOR_WEIGHT = 0.8
"""What a floor adds to a squared distance, if it differs by the world's deviation in each band."""
_FEWEST_WINDOWS = 2, 4
"""The range of what it takes to be more than a scrap."""
_CELLS = 128
_CELLS_TO_JOIN = 48
_SAME_SCENE = 0.37
"""The squared distance under which large cells are joined, even if one never follows the other."""
_SMALL_CELL_SLACK = 1.0
"""That limit grows by e to this power for a cell of one window, half that for two, and so on."""
_TURNS_WEIGHT = 2.1
"""And by e to this power, if each window of the smaller cell borders on the other."""
_TURNS_DOUBT = 3.5
"""The smaller cell counts as this many windows larger, as a few turns may be chance."""
_SMOOTH_STEP = 1.5
"""A window within this squared distance of the one before it probably goes on with its scene."""
_VARIANCE_FORGIVEN = 0.8
"""With none, a varied place would never be joined up. With all, chance would join small cells."""
_USUAL_VARIANCE = 0.18
"""Of a place's windows. It counts as one more window in the estimate for each cell."""


def points(summaries: Mapping[str, Array]) -> Array:
    """Windows as points that lie close together for one place. See `whiten` for `summaries`.

    Whitening discounts level and colour, which differ between microphones. On one microphone they
    tell places apart, so the noise floor is put back beside the whitened direction.
    """
    vectors = whiten(summaries)
    parts = [vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)]
    if _FLOOR_PLUGIN in summaries:
        floors, _ = np.hsplit(priors()[_FLOOR_PLUGIN].standardise(summaries[_FLOOR_PLUGIN]), 2)
        parts.append(floors * np.sqrt(_FLOOR_WEIGHT / floors.shape[1]))
    return np.hstack(parts, dtype=np.float32)


class Grouping:
    """Takes windows in parts. It keeps one number for each, and not the windows themselves."""

    def __init__(self) -> None:
        self._cells: _Cells | None = None
        self._cell_of = np.zeros(0, np.int16)
        self._follows = np.zeros(0, bool)
        self._last: Array | None = None
        self._smooth_steps = 0

    def add(self, rows: Array, follows: Array | Sequence[bool]) -> None:
        """Take the `points` of windows that do not overlap, in order of time.

        `follows` says of each whether it comes next after the one before, in the same recording.
        """
        for start in range(0, len(rows), _CELLS):
            part = slice(start, start + _CELLS)
            self._add(rows[part].astype(np.float32), np.asarray(follows[part], bool))

    def groups(self, fewest: int = 1) -> Array:
        """Each window's group, counted from 0. One of under `fewest` windows joins its nearest."""
        if self._cells is None:
            return np.zeros(0, np.intp)
        cells = self._cells.compacted()[0]  # a copy
        cells.gather(max(min(_CELLS_TO_JOIN, len(self._cell_of) // 2), 2))
        while (pair := self._next_pair(cells, fewest)) is not None:
            cells.join(*pair)
        return np.unique(cells.owner[self._cell_of], return_inverse=True)[1]

    def groups_without_scraps(self) -> Array:
        """A scrap has a few windows, and under half as many as is usual. It joins its nearest."""
        found = self.groups()
        if not len(found):
            return found
        usual = np.median(np.bincount(found)[found])
        return self.groups(fewest=int(np.clip(np.ceil(usual / 2), *_FEWEST_WINDOWS)))

    def _add(self, rows: Array, follows: Array) -> None:
        before = rows[:1] if self._last is None else self._last
        steps = np.diff(rows, axis=0, prepend=before)[follows]
        self._smooth_steps += int((np.square(steps).sum(axis=1) < _SMOOTH_STEP).sum())
        self._last = rows[-1:]
        cells = _Cells.of(rows, self._cells)
        new = np.arange(len(cells.counts) - len(rows), len(cells.counts))
        cells.gather(_CELLS)
        self._cells, numbers = cells.compacted()
        self._cell_of = numbers[np.concatenate([self._cell_of, new])].astype(np.int16)
        self._follows = np.concatenate([self._follows, follows])

    def _next_pair(self, cells: "_Cells", fewest: int) -> tuple[int, int] | None:
        """The two cells to join next, or None if all are scenes of their own."""
        alive = np.flatnonzero(cells.counts)
        if len(alive) < 2:
            return None
        smaller = np.minimum.outer(cells.counts[alive], cells.counts[alive])
        turns = self._turns(cells)[np.ix_(alive, alive)] / (smaller + _TURNS_DOUBT)
        slack = _TURNS_WEIGHT * turns + _SMALL_CELL_SLACK / smaller
        distances = cells.separations(alive) * np.exp(-slack)
        np.fill_diagonal(distances, np.inf)
        one, other = np.unravel_index(distances.argmin(), distances.shape)
        if distances[one, other] > _SAME_SCENE:
            one = cells.counts[alive].argmin()
            if cells.counts[alive[one]] >= fewest:
                return None
            other = distances[one].argmin()
        return alive[one], alive[other]

    def _turns(self, cells: "_Cells") -> Array:
        """For two cells, how often one gave way to the other.

        Where visits are short, neighbours are seldom of one scene, and so turns count for less.
        """
        size, owners, linked = len(cells.counts), cells.owner[self._cell_of], self._follows[1:]
        pairs = owners[:-1][linked] * size + owners[1:][linked]
        changes = np.bincount(pairs, minlength=size * size).reshape(size, size)
        return np.asarray((changes + changes.T) * np.sqrt(self._smooth_steps / max(len(pairs), 1)))


class _Cells:
    """Sets of points, each as its count, sum and sum of squares.

    A cell that is joined to another is left empty, and `owner` says where its points went.
    """

    def __init__(self, counts: Array, sums: Array, squares: Array) -> None:
        self.counts, self._sums, self._squares = counts, sums, squares
        self.owner = np.arange(len(counts))
        centres = sums / counts[:, None]
        products = (centres @ centres.T).astype(np.float64)
        lengths = np.diag(products)
        self._distances = np.maximum(lengths + lengths[:, None] - 2 * products, 0)
        """Squared, between centres."""

    @classmethod
    def of(cls, rows: Array, earlier: "_Cells | None") -> "_Cells":
        """The earlier cells, and then one for each point."""
        parts = np.ones(len(rows), np.float32), rows.copy(), np.square(rows).sum(axis=1)
        if earlier is None:
            return cls(*parts)
        before = earlier.counts, earlier._sums, earlier._squares
        return cls(*(np.concatenate(both) for both in zip(before, parts, strict=True)))

    def compacted(self) -> tuple["_Cells", Array]:
        """Without the empty cells, and for each present cell where its points are then."""
        alive = self.counts > 0
        cells = _Cells(self.counts[alive], self._sums[alive], self._squares[alive])
        return cells, (np.cumsum(alive) - 1)[self.owner]

    def gather(self, count: int) -> None:
        """Join cells until `count` are left, each time adding the least to their scatter."""
        costs = self._distances / np.add.outer(1 / self.counts, 1 / self.counts)
        np.fill_diagonal(costs, np.inf)
        for _ in range(len(self.counts) - count):
            one, other = divmod(int(costs.argmin()), len(costs))
            self.join(one, other)
            counts, own = self.counts, self.counts[one]
            row = np.where(counts > 0, self._distances[one] * counts * own / (counts + own), np.inf)
            costs[one] = costs[:, one] = row
            costs[other] = costs[:, other] = costs[one, one] = np.inf

    def join(self, one: int, other: int) -> None:
        share = self.counts[other] / (self.counts[one] + self.counts[other])
        distances = self._distances
        row = (1 - share) * distances[one] + share * distances[other]
        distances[one] = distances[:, one] = row - share * (1 - share) * distances[one, other]
        for totals in (self.counts, self._sums, self._squares):
            totals[one] += totals[other]
            totals[other] = 0
        self.owner[self.owner == other] = one

    def separations(self, cells: Array) -> Array:
        """Mean squared distances between the cells' points, less some of each cell's variance."""
        counts = self.counts[cells]
        scatter = self._squares[cells] - np.square(self._sums[cells]).sum(axis=1) / counts
        spread = (scatter - _VARIANCE_FORGIVEN * (scatter + _USUAL_VARIANCE)) / counts
        return np.asarray(
            np.maximum(self._distances[np.ix_(cells, cells)] + spread + spread[:, None], 0)
        )
