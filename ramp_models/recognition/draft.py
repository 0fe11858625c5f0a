"""The terms of a system put together: a loss sum in the shared columns, still in the program's units."""

import numpy as np
from scipy import sparse

from ramp_backends.program import per_row
from ramp_models.arrays import Floats, Integers
from ramp_models.recognition.cases import batches
from ramp_models.recognition.joining import joined_by_logic, joined_to_bound
from ramp_models.recognition.links import Links, with_forcings
from ramp_models.recognition.omissions import NotALossSumError, Omission
from ramp_models.recognition.pieces import Functions, Pieces, Settings, decomposed
from ramp_models.recognition.rounding import ALIKE, NOISE, alike, sums, total, whole_if_close
from ramp_models.recognition.structure import Structure, with_joins
from ramp_models.recognition.system import System

_MOST_QUOTAS = 32
_STRICT = 2e-3  # of a form's largest entry: a narrower gap in its values only stands for a strict inequality


class Draft:
    """`constant + linear @ x + squares @ x**2 + absolute @ |x|`, the prices of the choices, and the pieces' losses.

    The rows `matrix @ x >= row_sides` and the pieces may be *limits*: what a finite M forbids or charges far out.
    """

    def __init__(self, system: System, structure: Structure) -> None:
        self.system = system
        self.structure = with_joins(system, structure, joined_by_logic(system, structure))
        shared = structure.shared
        self.lower = system.lower[shared]
        self.upper = system.upper[shared]
        self.whole = system.integer[shared]
        self.squares = system.squares[shared]
        self.omissions = list(system.omissions)
        self._read_terms()
        if self.functions.is_concave.any():
            is_concave = self.functions.is_concave[: self.structure.form_rows.shape[1]]
            self.structure = with_joins(system, self.structure, joined_to_bound(self.structure, is_concave))
            self._read_terms()
        if self.functions.is_concave.any():
            columns = np.isin(self.structure.column_terms, self.part_terms[self.functions.is_concave])
            raise NotALossSumError("the cost of {} falls for ever", columns=np.flatnonzero(columns))
        self._read_domains()
        self._join_bands()
        self.constant = system.offset + float(self.term_constants.sum())
        if 0 < self.constant < NOISE * np.abs(self.term_constants).sum():  # it would lift a bound above an optimum of 0
            self.constant = 0.0
        self._sum_slopes()
        self._check_switches_are_kept()
        self._lift_absolute_values()
        self._lift_choices()
        self._read_quotas()
        self._find_limits()
        self._note_what_is_inexact()

    def least_of(self, rows: Floats) -> Floats:
        """Of each row's activity, within the bounds."""
        ends = np.where(rows > 0, self.lower, np.where(rows < 0, self.upper, 0))
        return np.asarray(np.einsum("ij,ij->i", rows, ends))

    def rows_of(self, pieces: Pieces) -> Floats:
        return np.asarray(pieces.directions[:, None] * self.forms[pieces.parts] + 0.0)

    def _read_terms(self) -> None:
        structure = self.structure
        self.links = Links.of(self.system, structure)
        self.batches = batches(self.system, structure)
        firsts, seconds = structure.form_rows
        self.bands = np.flatnonzero(seconds >= 0)  # the terms that have a second part
        self.part_terms = np.append(np.arange(len(firsts)), self.bands)
        leaders = np.append(firsts, seconds[self.bands])
        self.forms = structure.cells[leaders] * (leaders >= 0)[:, None]
        self.axes = np.where(np.count_nonzero(self.forms, axis=1) == 1, np.argmax(self.forms != 0, axis=1), -1)
        found = [decomposed(batch, bool(len(self.links.limits))) for batch in self.batches]
        functions = Functions.joined([one for one, _, _ in found])
        self.functions = functions[np.argsort(functions.parts)]
        pieces = Pieces.joined([one for _, one, _ in found])
        self.pieces = pieces[np.argsort(pieces.rays, kind="stable")]
        self.is_held = np.ones(len(pieces), dtype=bool)  # as a row of the loss sum
        self.settings = None
        self.weights = sparse.csr_array((0, len(pieces)))  # of each piece in each link
        if len(self.links.limits):
            settings = Settings.joined([one for _, _, some in found for one in some])
            is_linked = self.system.columns_among(self.links.weights.indices // 2)
            self.settings = settings[is_linked[settings.binaries]]
            self.pieces, forcings = with_forcings(self.pieces, self.settings, self.functions, self.system.width)
            self.weights = self.links.weights @ forcings
            self.is_held = (self.pieces.costs > 0) | (self.weights.sum(axis=0) > 0)

    def _read_domains(self) -> None:
        """The ends of a term's domain are rows on the shared columns, like those that have no local column."""
        structure = self.structure
        functions = self.functions
        ends = np.column_stack([-functions.greatest, functions.least]).ravel()
        rays = np.flatnonzero(ends > -np.inf)
        plain = (structure.row_terms < 0) & ~structure.links
        matrix = np.vstack([structure.cells[plain], (2 * (rays % 2) - 1)[:, None] * self.forms[rays // 2]])
        sides = np.append(self.system.row_lower[plain], ends[rays])
        has_loss = np.bincount(self.pieces.rays[self.is_held], minlength=len(ends)) > 0
        is_limit = np.append(np.zeros(plain.sum(), dtype=bool), has_loss[rays])

        # A feature's own M is a bound, but that of a point which is 0 in all other columns is a limit like the rest.
        rows = np.flatnonzero(np.count_nonzero(matrix, axis=1) == 1)
        is_at_zero = np.bincount(self.pieces.rays, self.pieces.sides == 0, len(ends)) > 0
        rows = rows[(~is_limit | np.append(np.zeros(plain.sum(), dtype=bool), is_at_zero[rays]))[rows]]
        columns = np.argmax(matrix[rows] != 0, axis=1)
        rates = matrix[rows, columns]
        bounds = whole_if_close(sides[rows] / rates, ALIKE) + 0.0
        np.maximum.at(self.lower, columns[rates > 0], bounds[rates > 0])
        np.minimum.at(self.upper, columns[rates < 0], bounds[rates < 0])
        crossed = self.lower > self.upper
        if not alike(self.lower[crossed], self.upper[crossed]).all():
            raise NotALossSumError("the bounds on {} cannot hold", columns=structure.shared[crossed])
        self.upper[crossed] = self.lower[crossed]
        can_bind = self.least_of(matrix) < sides - ALIKE * np.abs(sides)
        can_bind[rows] = False
        self.matrix = matrix[can_bind] + 0.0
        self.row_sides = sides[can_bind] + 0.0
        self.row_is_limit = is_limit[can_bind]

    def _join_bands(self) -> None:
        """A term costs at least the greater of its two parts, which is their sum if only one can lose at a time."""
        count = self.structure.form_rows.shape[1]
        self.term_constants = self.functions.constants[:count].copy()
        self._slopes = self.functions.slopes[:count]
        pieces = self.pieces[self.is_held]
        reaches = np.full(2 * len(self.functions), -np.inf)
        np.maximum.at(reaches, pieces.rays, pieces.sides)
        self.reaches = reaches.reshape(-1, 2)  # for each part and direction, the side beyond which it loses
        if not len(self.bands):
            return
        pairs = np.array([self.bands, count + np.arange(len(self.bands))])
        reaches = self.reaches[pairs]
        sides = reaches.max(axis=2)
        first, second = self.forms[pairs] * (2 * np.argmax(reaches, axis=2) - 1)[:, :, None]
        is_opposed = first * second < 0
        pivots = np.arange(len(first)), np.argmax(is_opposed, axis=1)
        ratios = np.divide(-first[pivots], second[pivots], out=np.ones(len(first)), where=is_opposed[pivots])
        widths = total(first, ratios[:, None] * second, 4 * NOISE)
        needs = total(sides[0], ratios * sides[1])
        is_plain = np.all((reaches.min(axis=2) == -np.inf) & (self.functions.slopes[pairs] == 0), axis=0)
        self._bound_width(pairs, widths, np.where(is_plain, needs, -np.inf))
        is_apart = is_plain & (self.least_of(widths) >= needs - ALIKE * (1 + np.abs(sides[0])))

        constants = self.functions.constants[pairs]
        self.term_constants[self.bands] = np.where(is_apart, constants.min(axis=0), constants[0])
        self.is_held &= ~np.isin(self.pieces.parts, pairs[1, ~is_apart])
        rows = self.system.origin[self.structure.form_rows[:, self.bands]]
        if 2 * np.sum(~is_apart) > np.sum(self.axes[:count] < 0):
            raise NotALossSumError("{} share a switch or a slack, and can fail together", rows[:, ~is_apart].ravel())
        noise = ALIKE * (np.abs(constants[0]) + np.max(pieces.costs, initial=0))
        is_alike = (np.ptp(constants, axis=0) <= noise) & ((sides[0] > -np.inf) == (sides[1] > -np.inf))
        self._omit("{}, which can fail together with others", rows[1, ~is_apart | ~is_alike])

    def _bound_width(self, pairs: Integers, widths: Floats, needs: Floats) -> None:
        """If a quota cannot give up every band, one of them holds, and so the width that they share is not negative."""
        pieces = self.pieces
        is_step = self.is_held & (pieces.caps == 0)
        steps = np.zeros(len(self.functions), dtype=np.int64)
        steps[pieces.parts[is_step]] = np.flatnonzero(is_step)
        has_one_step = np.bincount(pieces.parts, np.where(is_step, 1, 2 * self.is_held), len(steps)) == 1
        column = np.argmax(widths[0] != 0)
        sign = np.sign(widths[0, column])
        chosen = (
            has_one_step[pairs].all(axis=0) & (np.count_nonzero(widths, axis=1) == 1) & (sign * widths[:, column] > 0)
        )
        if not chosen.any() or not len(self.links.limits):
            return
        first, second = steps[pairs[:, chosen]]
        if np.any(self.weights[:, first].minimum(self.weights[:, second]).sum(axis=1) > self.links.limits):
            bound = np.min(needs[chosen] / np.abs(widths[chosen, column]))
            if sign > 0:
                self.lower[column] = max(self.lower[column], min(bound, self.upper[column]))
            else:
                self.upper[column] = min(self.upper[column], max(0 - bound, self.lower[column]))

    def _sum_slopes(self) -> None:
        sloped = np.flatnonzero(self._slopes)
        rates = self._slopes[sloped, None] * self.forms[sloped]
        linear = self.system.cost[self.structure.shared] + rates.sum(axis=0)
        self.linear = np.where(np.abs(linear) < NOISE * np.abs(rates).sum(axis=0), 0, linear)

    def _check_switches_are_kept(self) -> None:
        binaries = np.flatnonzero(self.structure.binary & (self.system.is_switch | (self.system.degrees > 0)))
        is_capped = self.is_held & (self.pieces.caps < np.inf)
        is_kept = np.bincount(self.pieces.parts, is_capped, len(self.functions)) > 0
        idle = binaries[~is_kept[self.structure.column_terms[binaries]]]
        if 2 * len(idle) > len(binaries):
            raise NotALossSumError("{} switch no bounded loss of the shared columns", columns=idle)

    def _signs_on_axes(self, pieces: Pieces) -> Floats:
        """The coefficient of each piece's row, if it has one column and a side of 0, and otherwise 0."""
        axes = self.axes[pieces.parts]
        return np.asarray(pieces.directions * self.forms[pieces.parts, axes] * ((axes >= 0) & (pieces.sides == 0)))

    def _lift_absolute_values(self) -> None:
        """`a max(x, 0) + b max(-x, 0)` is `(a + b) |x| / 2 + (a - b) x / 2`."""
        pieces = self.pieces
        rates = self._signs_on_axes(pieces) * pieces.costs * (self.is_held & (pieces.caps == np.inf))
        chosen = np.flatnonzero(rates)
        columns = self.axes[pieces.parts[chosen]]
        above = sums(columns, np.maximum(-rates[chosen], 0), len(self.lower))
        below = sums(columns, np.maximum(rates[chosen], 0), len(self.lower))
        linear = total(self.linear, total(above, -below, ALIKE) / 2, ALIKE)
        is_lifted = (above * below > 0) | (linear == 0)
        self.absolute = np.where(is_lifted, (above + below) / 2, 0)
        self.linear = np.where(is_lifted, linear, self.linear)
        self.is_held[chosen[is_lifted[columns]]] = False

    def _lift_choices(self) -> None:
        """A term on one column that pays the same for leaving 0 in each possible direction is that feature's choice."""
        pieces = self.pieces
        width = len(self.lower)
        rates = self._signs_on_axes(pieces) * (pieces.caps == 0)
        steps = np.flatnonzero(rates)
        self.prices = np.zeros(width)
        self.choice_weights = np.zeros((len(self.links.limits), width))
        self.choosers = np.full(width, -1)  # for each feature, `2 j + bit` if column j at that bit keeps it at 0
        self.is_choice = np.zeros(width, dtype=bool)
        if not len(steps):
            return
        parts, owners = np.unique(pieces.parts[steps], return_inverse=True)
        charges = np.zeros((2, len(parts), 1 + len(self.links.limits)))
        own = np.vstack([pieces.costs[steps], self.weights[:, steps].toarray()]).T
        np.add.at(charges, (1 * (rates[steps] > 0), owners), own)
        columns = self.axes[parts]
        is_possible = np.array([self.upper[columns] > 0, self.lower[columns] < 0])
        charges = np.where(is_possible[:, :, None], charges, charges[::-1])
        is_even = (
            alike(charges[0], charges[1]).all(axis=1) & (parts < len(self.term_constants)) & ~np.isin(parts, self.bands)
        )
        chosen = np.flatnonzero(is_even)[np.unique(columns[is_even], return_index=True)[1]]
        columns = columns[chosen]
        self.is_choice[columns] = True
        self.prices[columns] = charges[:, chosen, 0].min(axis=0)
        self.choice_weights[:, columns] = charges[0, chosen, 1:].T
        self.is_held[steps[np.isin(owners, chosen)]] = False
        if self.settings is not None:
            self._find_choosers(self.settings[np.isin(self.settings.parts, parts[chosen])])

    def _find_choosers(self, settings: Settings) -> None:
        columns = self.axes[settings.parts]
        ends = np.array([settings.least, settings.greatest]) / self.forms[settings.parts, columns]
        is_off = (np.maximum(ends.min(axis=0), self.lower[columns]) == 0) & (settings.least <= settings.greatest)
        is_off &= np.minimum(ends.max(axis=0), self.upper[columns]) == 0
        binaries = np.bincount(self.structure.column_terms[self.structure.binary], minlength=len(self.functions))
        is_off &= (binaries[settings.parts] == 1) & (self.lower[columns] < self.upper[columns])
        is_off &= np.bincount(columns, is_off, len(self.lower))[columns] == 1
        self.choosers[columns[is_off]] = (2 * settings.binaries + settings.bits)[is_off]

    def _read_quotas(self) -> None:
        """A link's weights are not negative, so its part on the choices and its part on the losses each hold alone."""
        links = self.links
        self.choice_limits = links.limits.copy()
        self.quota_weights = np.empty((0, len(self.pieces)))
        self.quota_limits = np.empty(0)
        if self.settings is None:
            return
        is_costly = np.zeros(links.weights.shape[1], dtype=bool)
        is_costly[(2 * self.settings.binaries + self.settings.bits)[~self.settings.is_free]] = True
        # A link that counts a feature for not being chosen has a negative entry among the choices.
        features = np.flatnonzero(self.choosers >= 0)
        unchosen = links.weights[:, self.choosers[features] ^ 1].toarray()
        is_costly[self.choosers[features] ^ 1] = is_costly[self.choosers[features]]
        is_counted = np.bincount(links.weights.indices, minlength=len(is_costly)) > 0
        is_torn = is_counted[::2] & is_counted[1::2]
        is_torn[self.choosers[features] // 2] = False
        self.choice_weights[:, features] -= unchosen
        self.choice_limits -= unchosen.sum(axis=1)

        on_losses = self.weights @ (1.0 * self.is_held)
        quotas = np.flatnonzero(on_losses > links.limits)
        self.quota_weights = self.weights[quotas[:_MOST_QUOTAS]].toarray()
        self.quota_limits = links.limits[quotas[:_MOST_QUOTAS]]
        is_inexact = per_row(links.weights, np.add, is_costly[links.weights.indices], 0.0) > 0
        is_inexact |= (on_losses > 0) & self.choice_weights.any(axis=1)
        is_inexact |= links.compete_for(is_torn)
        is_inexact[quotas[_MOST_QUOTAS:]] = True
        self._omit("{} over the switches", links.origins[is_inexact])
        can_bind = np.maximum(self.choice_weights, 0).sum(axis=1) > self.choice_limits
        self.choice_weights = self.choice_weights[can_bind]
        self.choice_limits = self.choice_limits[can_bind]

    def _find_limits(self) -> None:
        """Where M runs out, a slack must grow again: a hinge beyond the flat stretch after the true loss."""
        pieces = self.pieces
        flat_from = np.full(2 * len(self.functions), np.inf)
        capped = pieces[self.is_held & (pieces.caps < np.inf)]
        np.minimum.at(flat_from, capped.rays, capped.sides - capped.caps)
        flat_from[flat_from == np.inf] = -np.inf
        is_far = (pieces.caps == np.inf) & (pieces.sides < flat_from[pieces.rays])
        self.is_limit = self.is_held & is_far & self.functions.has_big_m[pieces.parts]
        far = np.flatnonzero(self.is_limit)
        self.is_held[far] = self.least_of(self.rows_of(pieces[far])) < pieces.sides[far]
        self.is_limit &= self.is_held

    def _note_what_is_inexact(self) -> None:
        system = self.system
        terms = self.structure.row_terms
        gapped = self.functions[self.functions.gaps > 0]
        forms = self.forms[gapped.parts]
        is_whole = np.all((forms == 0) | (self.whole & (forms % 1 == 0)), axis=1)
        widest = np.where(is_whole, 1, _STRICT * np.abs(forms).max(axis=1))
        gapped = self.part_terms[
            gapped.parts[gapped.gaps > widest * np.where(self.axes[gapped.parts] < 0, 1, 2) + ALIKE]
        ]
        self._omit("a gap that {} leave", system.origin[np.isin(terms, gapped)])
        is_relaxed = system.integer & (self.structure.column_terms >= 0) & ~self.structure.binary
        if is_relaxed.any():
            entries = system.matrix
            is_whole = per_row(entries, np.add, (entries.data % 1 != 0) | ~system.integer[entries.indices], 0.0) == 0
            is_whole &= (system.row_lower % 1 == 0) & (system.count_in_rows(is_relaxed) <= 2)
            is_doubtful = system.columns_among(
                entries.indices[~is_whole[system.entry_rows] | (np.abs(entries.data) > 2)]
            )
            if np.any(is_relaxed & is_doubtful):
                self.omissions.append(Omission("the wholeness of {}", columns=np.flatnonzero(is_relaxed & is_doubtful)))

    def _omit(self, phrase: str, rows: Integers) -> None:
        if len(rows):
            self.omissions.append(Omission(phrase, rows))
