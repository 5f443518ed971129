"""Other ways in which the same entities could be divided."""

from collections.abc import Sequence

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.clustering.cloud import ALL
from segmentry.skills.segmentation.clustering.problem import Basis, Candidate, Problem

OFFERED = 5


class Alternative(Frozen):
    view: str
    groups: int | None  # that were found in this view alone; None where it could only be cut
    natural: bool
    chosen: bool  # the segments follow this view


def alternatives(
    problem: Problem, candidates: Sequence[Candidate], chosen: Candidate
) -> list[Alternative]:
    """Views with natural groups, then those with likely ones, then those that can only be cut."""
    found = {view: (True, k) for view, k in problem.search.groups_by_view.items()}
    for c in candidates:
        if c.view:
            found[c.view] = max(
                found.get(c.view, (False, 0)), (c.basis is Basis.GROUPS, c.division.k)
            )
    views = dict.fromkeys([*(view for view in problem.cloud.views if view != ALL), *found])
    followed = set(chosen.division.split_by)
    usual = {view for view, own in problem.cloud.views.items() if set(own) & set(problem.focus)}
    best = sorted(
        views, key=lambda view: (found.get(view, (False, 0)), view in usual), reverse=True
    )
    return [
        Alternative(view=view, groups=k or None, natural=natural, chosen={view} == followed)
        for view in best[:OFFERED]
        for natural, k in [found.get(view, (False, 0))]
        if len(views) > 1
    ]
