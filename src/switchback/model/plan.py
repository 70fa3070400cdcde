"""A lock with tuning's choices filled in: which fits a study consists of, and which is whose anchor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from switchback.model.lock import Lock
from switchback.model.outcome import Fit, Stratum
from switchback.model.verdicts import Choice


@dataclass(frozen=True)
class Plan:
    lock: Lock
    choices: Sequence[Choice] = ()  # where there is none yet, a group's first cell stands in

    @cached_property
    def chosen(self) -> dict[tuple[Stratum, str], str]:
        """Stratum and group → cell."""
        groups = self.lock.tune.groups if self.lock.tune else {}
        first = {
            (stratum, group): cell
            for group, cells in groups.items()
            for cell in reversed(cells)
            for stratum in self.lock.cells[cell].strata
        }
        return first | {(choice.stratum, choice.group): choice.cell for choice in self.choices}

    @cached_property
    def _winners(self) -> set[tuple[Stratum, str]]:
        """Stratum and cell of the listed cells that claims read."""
        if self.lock.tune:
            return {(stratum, cell) for (stratum, _), cell in self.chosen.items()}
        return {(stratum, name) for name, cell in self.lock.cells.items() if cell.listed for stratum in cell.strata}

    def _anchor_cell(self, stratum: Stratum, cell: str) -> str | None:
        anchor = self.lock.cells[cell].anchor
        return anchor and self.chosen.get((stratum, anchor), anchor)

    @cached_property
    def judged(self) -> list[Fit]:
        """The fits on the study's seeds: the winners and their anchors."""
        anchors = {(stratum, self._anchor_cell(stratum, cell)) for stratum, cell in self._winners}
        needed = self._winners | anchors
        return [fit for fit in self.lock.fits_on(self.lock.seeds) if not self.lock.tune or fit[1:] in needed]

    @cached_property
    def fits(self) -> list[Fit]:
        """The rows of the record: tuning's, then those judged."""
        return list(dict.fromkeys([*self.lock.tuning_fits, *self.judged]))

    @cached_property
    def anchors(self) -> dict[Fit, Fit]:
        """For each fit that has a Δ. A fit made only for tuning has none."""
        pairs = ((fit, self._anchor_cell(*fit[1:])) for fit in self.judged if fit[1:] in self._winners)
        return {fit: fit._replace(cell=anchor) for fit, anchor in pairs if anchor and anchor != fit.cell}

    def selected(self, claim: str) -> list[Fit]:
        fits, judged = map(Fit.named, self.lock.selected[claim]), set(self.judged)
        cells = self.lock.cells
        return [fit for fit in fits if fit[1:] in self._winners or (fit in judged and not cells[fit.cell].listed)]

    def behind(self, claim: str) -> list[Fit]:
        """The fits that a claim selects, and their anchors."""
        fits = self.selected(claim)
        return list(dict.fromkeys(fits + [self.anchors[fit] for fit in fits if fit in self.anchors]))
