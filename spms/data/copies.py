"""Finding the rows that hold one particle, within a dataset or between a dataset and a test fold."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.evidence import MAX_LOST, Floats, Pairs, evidence, in_order, tallest_shared
from spms.data.sketch import Sketch, stacked
from spms.data.split import join, link
from spms.data.traits import MAX_EXPORTS, Traits

RICH = 8  # peaks, from which a spectrum alone can name its particle
MAX_ALIKE = 8  # a spectrum that more particles share is a commonplace, such as a lone peak saved as 100%

_N_SORTS = 12
_WINDOW, _WIDE_WINDOW = 2, 8  # neighbors in a sort
# Where this share of the rows has a copy, an export has come again, and a faint likeness is seldom a coincidence.
_WHOLE_EXPORT, _FAINT_BITS = 0.15, 4
_MAX_LEFT, _N_NEAREST = 3000, 3
_STREAK = 16
_MAX_OFFSETS = 8
_PER_SECOND = 50  # particles, at most, where a time is fine enough to go with an id
_NONE = np.zeros((0, 2), np.int64)


class Copies(NamedTuple):
    sure: NDArray[np.int64]
    likely: NDArray[np.int64]  # includes the sure ones; too often a coincidence to tie one whole group to another


def copies_within(spectra: Sketch, fingerprints: NDArray[np.uint64]) -> Copies:
    """A number for each row, which its copies share."""
    sure, likely = _matches(spectra, link(*fingerprints.T), None)
    surely, likewise = join(len(spectra), sure), join(len(spectra), np.vstack([sure, likely]))
    n_particles = pd.Series(surely).groupby(likewise).transform("nunique").to_numpy()
    return Copies(surely, link(np.where(n_particles <= MAX_ALIKE, likewise, -1 - surely)))


def copies_of(known: Sketch, spectra: Sketch, fingerprints: NDArray[np.uint64]) -> Copies:
    """The rows of `spectra` that hold a known particle. `fingerprints` has the rows of `spectra`, then the known."""
    sure, likely = _matches(stacked(spectra, known), link(*fingerprints.T), len(spectra))
    return Copies(np.unique(sure[:, 0]), np.union1d(sure[:, 0], likely[:, 0]))


def _matches(spectra: Sketch, alike: NDArray[np.int64], border: int | None) -> tuple[Pairs, Pairs]:
    """The sure pairs and the likely ones, the earlier row first. With a `border`, only those across it."""
    n_rows, n_peaks = len(spectra), spectra.particles["n_peaks"].to_numpy()
    # Any sure pair may join two runs, so its evidence must outweigh the number of pairs. A likely one, that of rows.
    enough = 5 + np.log2(n_rows * (n_rows - (border or 0)))
    equal = _one_polarity(spectra, _sharing(np.where(n_peaks > 0, alike, -1), border))
    pairs = _distinct(np.vstack([equal, *_neighbors(spectra, n_peaks > 0, border, thorough=False)]), n_rows)
    bits = evidence(spectra, pairs, enough)
    sure = np.vstack([pairs[bits >= enough], equal[n_peaks[equal[:, 0]] >= RICH], _same_id_and_time(spectra, border)])
    traits, same_set = Traits(spectra, border, enough), _same_rare_set(spectra, border)
    sure = _distinct(np.vstack([sure, *traits.by_id_or_time()]), n_rows)
    hints = [sure, same_set, *(_same_values(spectra.particles[name], border) for name in ("size", "time"))]
    for hinted in _side_by_side(spectra, np.vstack(hints), border):
        sure = np.vstack([sure, _streaks(spectra, hinted), *traits.along(hinted)])
    sure = np.vstack([sure, _streaks(spectra, _same_id(spectra, border))])

    left = ~_among(sure, n_rows)
    likely = pairs[(bits >= np.where(n_peaks[pairs].min(axis=1) > 4, 3, 9) + np.log2(n_rows)) & left[pairs[:, 1]]]
    if _share(spectra, np.vstack([sure, likely]), border) > _WHOLE_EXPORT:
        missed = left & (n_peaks > 4)
        pairs = np.vstack(
            [_NONE, *_neighbors(spectra, missed, border, thorough=True), *_nearest(spectra, missed, border)]
        )
        pairs = _distinct(pairs, n_rows)
        if np.diff(spectra.file[sure]).astype(bool).sum() > 0.9 * len(sure):  # it came as files of its own
            pairs = pairs[spectra.file[pairs[:, 0]] != spectra.file[pairs[:, 1]]]
        bits = evidence(spectra, pairs, enough)
        likely = np.vstack([likely, _best(pairs[bits >= _FAINT_BITS], bits[bits >= _FAINT_BITS])])
    likely = np.vstack([likely, same_set[left[same_set].any(axis=1)]])
    rare = equal[np.bincount(alike[:border], minlength=n_rows)[alike[equal[:, 0]]] <= MAX_ALIKE]
    if _share(spectra, equal, border, few=2 * _WHOLE_EXPORT if border is None else 0.9) > _WHOLE_EXPORT:
        likely = np.vstack([likely, rare[left[rare].all(axis=1)]])
        if border is not None and left[border:].mean() > 0.9:  # spectra of few peaks, which are sure only together
            return np.vstack([sure, likely]), _NONE
    return sure, np.vstack([likely, rare[_proportional(spectra, rare)] if border is None else _NONE])


def _among(pairs: Pairs, n_rows: int) -> NDArray[np.bool_]:
    return np.bincount(pairs.ravel(), minlength=n_rows) > 0


def _share(spectra: Sketch, pairs: Pairs, border: int | None, *, few: float = 0) -> float:
    """Of the rows after the border, those in a pair: among all where that is over `few`, or among the rich ones."""
    rich, paired = spectra.particles["n_peaks"].to_numpy()[border:] >= RICH, _among(pairs, len(spectra))[border:]
    return float(max(paired.mean() * (paired.mean() > few), paired[rich].mean() if rich.sum() >= _STREAK else 0))


def _neighbors(spectra: Sketch, among: NDArray[np.bool_], border: int | None, *, thorough: bool) -> Iterator[Pairs]:
    """Sorted by the order of their peaks, copies lie side by side.

    A lost column or a tie disturbs that order, so each further sort leaves out other columns, and every other one
    those that some file lacks. A thorough search looks further, and also sorts by which peaks there are.
    """
    rng = np.random.default_rng(thorough)
    rows = np.flatnonzero(among & (spectra.heights[:, 2] > 0))
    logs = np.log(spectra.heights[rows, :3])
    # No factor and no power changes this ratio, so it sorts the spectra whose peaks are in one order.
    rows = rows[np.argsort((logs[:, 0] - logs[:, 1]) / (logs[:, 0] - logs[:, 2] + 1e-12))]
    by_height = np.ascontiguousarray(spectra.columns[rows].T)
    by_place = np.sort(by_height, axis=0) if thorough else by_height
    everywhere = _everywhere(spectra)
    window = _WIDE_WINDOW if thorough or border is not None else _WINDOW
    for attempt in range(_N_SORTS if len(rows) else 0):
        if attempt == 1 and everywhere.all():
            continue
        used = (rng.random(len(everywhere)) < (1 if attempt < 2 else 0.6)) & (everywhere | (attempt % 2 == 0))
        key = _sort_key(by_place if attempt % 3 == 2 else by_height, (rng.permutation(len(used)) % 63 + 1) * used)
        order = np.argsort(key, kind="stable")
        key, ranked = key[order], rows[order]
        for lag in range(1, (4 * window if attempt < 2 else window) + 1):
            near = (key[lag:] ^ key[:-lag]) < (1 << 54 if lag <= window else 1)  # the first peak, or all
            if border is not None:
                near &= (ranked[lag:] < border) != (ranked[:-lag] < border)
            first, second = ranked[:-lag][near], ranked[lag:][near]
            pairs = np.c_[np.minimum(first, second), np.maximum(first, second)]
            yield pairs[in_order(spectra, pairs, lost=MAX_LOST, depth=8)]


def _nearest(spectra: Sketch, among: NDArray[np.bool_], border: int | None) -> Iterator[Pairs]:
    """Coarse rounding ties so many peaks that no sort pairs the copies. If few are left, each meets all others.

    Of equally near rows the first is taken. scikit-learn's search promises no order, and stored bundles rest on it.
    """
    rows = np.flatnonzero(among)
    asking = rows[(rows >= (border or 0)) & (spectra.particles["n_peaks"].to_numpy()[rows] >= RICH)]
    if not 0 < len(asking) <= _MAX_LEFT:
        return
    ours, rows = _by_rank(spectra, asking), rows[rows < (border or len(spectra))]
    for part in np.array_split(rows, 1 + len(rows) // _MAX_LEFT) if len(rows) else ():
        likeness = ours @ _by_rank(spectra, part).T
        likeness[asking[:, None] == part] = 0
        for _ in range(_N_NEAREST):
            best = likeness.argmax(axis=1)
            yield np.sort(np.c_[asking, part[best]][likeness.max(axis=1) > 0], axis=1)
            likeness[np.arange(len(asking)), best] = 0


def _by_rank(spectra: Sketch, rows: NDArray[np.intp]) -> NDArray[np.float32]:
    """(n_rows, n_peaks) of unit length, which no monotone transform changes."""
    heights = spectra.heights[rows] * np.r_[_everywhere(spectra), False][spectra.columns[rows]]
    weights = np.zeros((len(rows), len(spectra.peaks) + 1), np.float32)
    ranks = pd.DataFrame(heights).rank(axis=1, ascending=False).to_numpy()
    np.put_along_axis(weights, spectra.columns[rows], (heights > 0) / (2 + ranks), axis=1)
    return weights / np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-9)


def _everywhere(spectra: Sketch) -> NDArray[np.bool_]:
    """The columns that no file lacks. A very small file may lack some by chance."""
    return np.asarray(spectra.measured[np.bincount(spectra.file) >= _STREAK].all(axis=0))


def _sort_key(columns: NDArray[np.int16], codes: NDArray[np.int64]) -> NDArray[np.int64]:
    """For (n_peaks, n_rows) columns, the six-bit codes of each row's first ten whose code is not 0."""
    codes = np.r_[codes, 0]
    key, room = np.zeros(columns.shape[1], np.int64), np.full(columns.shape[1], 60, np.int8)
    for column in columns:
        digit = codes[column] * (room > 0)
        room -= np.int8(6) * (digit > 0)
        key |= digit << room
    return key


def _sharing(key: NDArray[np.int64], border: int | None) -> Pairs:
    """Pairs of rows with one key, where that is not negative; enough of them to connect each set."""
    rows = np.flatnonzero(key >= 0)
    if border is None:
        rows = rows[np.argsort(key[rows], kind="stable")]
        pairs = np.vstack([np.c_[rows[:-lag], rows[lag:]] for lag in (1, 2, 3)])
        return pairs[key[pairs[:, 0]] == key[pairs[:, 1]]]
    new, known = (pd.DataFrame({"key": key[part], "row": part}) for part in (rows[rows < border], rows[rows >= border]))
    found = [new.merge(known.groupby("key").head(3), on="key"), new.drop_duplicates("key").merge(known, on="key")]
    return pd.concat(found)[["row_x", "row_y"]].drop_duplicates().to_numpy()


def _distinct(pairs: Pairs, n_rows: int) -> Pairs:
    return np.column_stack(np.divmod(pd.unique(pairs[:, 0] * n_rows + pairs[:, 1]), n_rows))


def _best(pairs: Pairs, bits: Floats) -> Pairs:
    """Those in which each row is the other's best match."""
    ranked = pairs[np.argsort(-bits, kind="stable")]
    return ranked[~pd.Series(ranked.ravel()).duplicated().to_numpy().reshape(-1, 2).any(axis=1)]


def _proportional(spectra: Sketch, pairs: Pairs) -> NDArray[np.bool_]:
    a, b = (spectra.heights[rows, :RICH] for rows in pairs.T)
    return (a[:, 1] > 0) & np.isclose(a * b[:, :1], b * a[:, :1], rtol=1e-12, atol=0).all(axis=1)


def _one_polarity(spectra: Sketch, pairs: Pairs) -> Pairs:
    """Fingerprints ignore signs, but -23 is not +23."""
    signs = np.append(spectra.peaks.polarity, np.int8(0))
    a, b = (signs[spectra.columns[rows, :RICH]] for rows in pairs.T)
    same_peaks = np.equal(*(np.sort(spectra.columns[rows], axis=1) for rows in pairs.T)).all(axis=1)
    return pairs[same_peaks | ~(a * b < 0).any(axis=1)]


def _same_id_and_time(spectra: Sketch, border: int | None) -> Pairs:
    """Ids may start again in each file. So where times are coarse, or labels differ, the spectra must agree too."""
    particles = spectra.particles
    time, second = particles["time"], particles["time"].dt.floor("s")
    key = particles.groupby([particles["particle_id"], second], sort=False).ngroup().fillna(-1).to_numpy(np.int64)
    pairs = _sharing(key, border)
    if not len(pairs):
        return pairs
    by_file = second.groupby(spectra.file)
    crowding, has_seconds = by_file.count() / by_file.nunique(), (second.dt.second > 0).groupby(spectra.file).any()
    fine = (crowding <= np.where(has_seconds, _PER_SECOND, 1)) & (has_seconds | (by_file.count() > 1))
    first, other = (particles.iloc[rows].reset_index(drop=True) for rows in pairs.T)
    possible = (first["time"] == other["time"]).to_numpy() | (time == second).to_numpy()[pairs].any(axis=1)
    telling = fine.to_numpy()[spectra.file[pairs]].all(axis=1)
    if border is None:
        telling &= (first["label"] == other["label"]) | (first["label"] == "") | (other["label"] == "")
    telling &= ~((first["size"] - other["size"]).abs() > 0.2 * first["size"])
    # An even clock that many files share is time since the start of each.
    n_waits = time.groupby(spectra.file).diff().groupby(spectra.file).nunique().to_numpy()
    telling &= (np.bincount(key + 1)[key[pairs[:, 0]] + 1] == 2) | (n_waits[spectra.file[pairs[:, 0]]] > 1)
    doubtful = pairs[possible & ~telling]
    return np.vstack([pairs[possible & telling], _streaks(spectra, doubtful[np.argsort(doubtful[:, 1])])])


def _same_rare_set(spectra: Sketch, border: int | None) -> Pairs:
    """Rows with one set of many peaks that hardly any other has. Repeated measurements of a compound may have that too.

    So it counts only where it holds for most of a file's spectra of many peaks.
    """
    rich = spectra.particles["n_peaks"] >= RICH
    key = pd.factorize(spectra.particles["peak_set"].where(rich))[0]
    n_alike = np.bincount(key + 1)[key + 1]
    usual = np.median(n_alike[rich & (n_alike > 1)]) if (rich & (n_alike > 1)).any() else 0
    pairs = _sharing(np.where(n_alike <= min(usual, MAX_EXPORTS), key, -1), border)
    n_paired, n_rich = (np.bincount(spectra.file, rows) for rows in (_among(pairs, len(spectra)), rich))
    return pairs[(n_paired >= np.maximum(n_rich / 2, _STREAK))[spectra.file[pairs]].any(axis=1)]


def _same_values(values: pd.Series, border: int | None) -> Pairs:
    """Rows at which the same few values begin. A test fold lacks the rows between its own, so there one must do."""
    ahead = pd.DataFrame({lag: values.shift(-lag) for lag in range(5 if border is None else 1)})
    key = ahead.groupby(list(ahead), sort=False).ngroup().fillna(-1).to_numpy(np.int64)
    return _sharing(np.where(np.bincount(key + 1)[key + 1] <= MAX_ALIKE, key, -1), border)


def _same_id(spectra: Sketch, border: int | None) -> Pairs:
    pairs = _sharing(pd.factorize(spectra.particles["particle_id"])[0], border)
    return pairs[np.lexsort((pairs[:, 1], spectra.file[pairs[:, 0]]))]


def _side_by_side(spectra: Sketch, hints: Pairs, border: int | None) -> Iterator[Pairs]:
    """The pairs that there would be if a second export had kept the order of the rows."""
    row, n_rows = spectra.particles["row"].to_numpy(), border or len(spectra)
    later = np.arange(border or 0, len(spectra))
    votes = pd.Series(row[hints[:, 1]] - row[hints[:, 0]]).value_counts()
    starts = pd.Series(row).groupby(spectra.file).agg(["min", "size"])
    twins = starts.groupby("size")["min"].diff().dropna().astype(int).tolist() if border is None else [0]
    for offset in dict.fromkeys([*votes.index[votes >= 3][:_MAX_OFFSETS], *twins[:_MAX_OFFSETS]]):
        if border is not None or offset >= _STREAK:
            earlier = row[later] - offset
            yield np.c_[earlier, later][(earlier >= 0) & (earlier < n_rows)]


def _streaks(spectra: Sketch, pairs: Pairs) -> Pairs:
    """The unbroken runs of pairs whose peaks are in one order, and whose heights rise and fall together.

    That recognizes spectra of one or two peaks, which prove nothing singly. A transform of every height keeps the
    order of particles by their base peak, and a factor on each particle keeps that by the ratio of two peaks.
    """
    agree = in_order(spectra, pairs, lost=0, depth=8)
    streak: NDArray[np.int64] = np.cumsum(~agree, dtype=np.int64)
    long = agree & (np.bincount(streak)[streak] >= _STREAK)
    pairs, streak = pairs[long], streak[long]
    if not len(pairs):
        return pairs
    a, b = tallest_shared(spectra, pairs)
    kind = pd.DataFrame(np.c_[streak, spectra.columns[pairs[:, 0], 0], a[:, 1] > 0]).groupby([0, 1, 2]).ngroup()
    with np.errstate(all="ignore"):
        measures = (a[:, 0], b[:, 0]), ((a[:, 1] / a[:, 0]).round(9), (b[:, 1] / b[:, 0]).round(9))
    support = np.maximum(*(_together(ours, theirs, kind.to_numpy(), streak) for ours, theirs in measures))
    return pairs[support[streak] >= _STREAK]


def _together(ours: Floats, theirs: Floats, kind: NDArray[np.int64], streak: NDArray[np.int64]) -> Floats:
    """For each streak, the times that two like pairs of a kind rank the same on both sides, less thrice the others.

    Unlike pairs would only show that both files list their classes in one order. Two files that are sorted would agree
    as well, so pairs must agree both with the order of the rows and against it.
    """
    order, sizes = np.lexsort((ours, kind)), np.bincount(kind)
    step = np.arange(len(order)) + 1 + sizes[kind[order]] // 30
    low, high = order[step < len(order)], order[step[step < len(order)]]
    sign = np.nan_to_num(np.sign(ours[high] - ours[low]) * np.sign(theirs[high] - theirs[low]))
    points = np.where(sign < 0, -3, sign) * (kind[low] == kind[high])
    return 2 * np.minimum(*(np.bincount(streak[low], points * way, streak[-1] + 1) for way in (low < high, low > high)))
