"""Entities that were given a treatment or not, and a model of what it does to each of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from segmentry.skills.errors import InputError, listing
from segmentry.skills.reading.dictionary.entries import is_same_code
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.preprocessing import fit_scalers, scale
from segmentry.skills.segmentation.features.select import Finding
from segmentry.skills.segmentation.features.variables import variables_of
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.outcomes.effects import residuals
from segmentry.skills.segmentation.outcomes.labelled import LabelledSplit, from_column
from segmentry.skills.segmentation.outcomes.model import ROWS_PER_TREE, TELLING, TREES, leaks_of
from segmentry.skills.words import percent

HELD_OUT = 0.4
MOST_ARMS, SMALLEST_ARM = 8, 50
MOST_TOOK_PART = 0.8
DIFFERS = 0.05  # the p-value below which segments are cut for the effect; it is then tested anew
UNBALANCED = 0.001  # the chance that any column of a randomised experiment is flagged
FAR_APART = 0.25  # standard deviations between two arms, which no slight mishap would cause


@dataclass(frozen=True)
class Experiment:
    treatment: str  # the column
    names: list[str]  # of the arms, the control first
    outcome: LabelledSplit  # of those whose arm is known too, in a random order
    arms: np.ndarray

    @property
    def learnt(self) -> slice:
        return slice(round((1 - HELD_OUT) * len(self.arms)))

    @property
    def held_out(self) -> slice:
        return slice(self.learnt.stop, None)

    def residuals(self, plan: Plan, names: list[str], rows: slice, seed: int) -> np.ndarray:
        table = self.outcome.features[rows]
        known = scale(fit_scalers([plan.by_name[name] for name in names], table), table)
        return residuals(self.outcome.y[rows], np.nan_to_num(known), seed)


def weighted_by_arm(left: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """A column for each arm, whose mean over any entities is their outcome under that arm."""
    given = arms[:, None] == np.arange(arms.max() + 1)
    return np.asarray(left[:, None] * given / given.mean(axis=0).clip(1e-12))


def experiment_of(plan: Plan, features: pd.DataFrame, goal: Goal) -> Experiment | None:
    wish, given = goal.outcome, goal.treatment
    if given is None:
        return None
    if wish is None or wish.forecast:
        raise InputError("--treatment needs --outcome: the column that holds what came of it.")
    (column,) = given.subjects.columns
    levels, control = _levels(plan, features, column, given.level)
    outcome = from_column(plan, features[levels.notna()], wish, len(features))
    # By the ids alone: without any, the rows' order follows their content, the outcome included.
    order = np.argsort(
        pd.util.hash_array(
            outcome.features.index.to_numpy(dtype=object), hash_key="experiment-split"
        )
    )
    table = outcome.features.iloc[order]
    sizes = levels[table.index].value_counts()
    names = [control, *sorted(set(sizes.index) - {control})]
    if len(names) < 2 or any(sizes.get(name, 0) < SMALLEST_ARM for name in names):
        raise InputError(
            f"An experiment needs a control and another arm, each with {SMALLEST_ARM} whose "
            f"outcome is known. {column!r} has "
            f"{listing(f'{name}: {n:,}' for name, n in sizes.items())}. "
            "Give more data, or leave the small arms out with --where."
        )
    arms = levels[table.index].map(names.index).to_numpy(dtype=int)
    return Experiment(
        column, names, LabelledSplit(outcome.label, outcome.yes_no, table, outcome.y[order]), arms
    )


def _levels(plan: Plan, features: pd.DataFrame, column: str, control: str) -> tuple[pd.Series, str]:
    """Each entity's arm in words, and the control's."""
    variable = variables_of(plan).get(column)
    if variable is None or not variable.is_attribute or variable.kind == "choices":
        raise InputError(
            f"The treatment {column!r} must be a column with one value for each entity, and "
            "not the same for all."
        )
    values = variable.values(lambda name: features[name].to_numpy()).set_axis(features.index)
    codes: dict[str, str] = {}
    if variable.kind == "number":
        values = values.map(lambda n: variable.first.steps.get(n, f"{n:g}"), na_action="ignore")
    else:
        codes = {
            str(f.level): said for f, said in zip(variable.features, variable.levels, strict=True)
        }
        first, number = variable.first, pd.to_numeric(control, errors="coerce")
        if variable.rest_code is not None:
            codes[variable.rest_code] = variable.rest
        elif first.statistic == "flag" and number < float(str(first.level)):
            codes[control] = variable.rest  # of two numbers, the plan holds the larger alone
    arms = sorted(values.dropna().unique())
    if len(arms) > MOST_ARMS:
        raise InputError(
            f"The treatment {column!r} has over {MOST_ARMS} arms. Give it fewer values."
        )
    codes |= {arm: arm for arm in arms}
    found = [said for code, said in codes.items() if is_same_code(code, control) and said in arms]
    if not found:
        raise InputError(
            f"The treatment {column!r} has no level {control!r} for a control. Give it as "
            f"COLUMN=CONTROL, with one of {listing(arms)}."
        )
    if variable.first.statistic == "flag":  # its arms go by their own numbers
        numbers = {
            variable.levels[0]: str(variable.first.level),
            variable.rest: variable.rest_code or control,
        }
        if not plan.roles.dictionary.column(column).levels and len({*numbers.values()}) == 2:
            return values.map(numbers), numbers[found[0]]
    return values, found[0]


@dataclass
class EffectModel:
    """A forest, fitted to a noisy figure for each entity whose mean is the treatment's effect."""

    plan: Plan
    experiment: Experiment
    names: list[str]
    seed: int

    def __post_init__(self) -> None:
        from sklearn.ensemble import RandomForestRegressor

        own, rows = self.experiment, self.experiment.learnt
        left = own.residuals(self.plan, self.names, rows, self.seed)
        self.by_arm = weighted_by_arm(left, own.arms[rows])
        self.signal = self.by_arm[:, 1:] - self.by_arm[:, :1]
        self.forest = RandomForestRegressor(
            TREES,
            min_samples_leaf=max(20, min(len(left), 2 * ROWS_PER_TREE) // 100),
            max_features=max(len(self.names) // 3, 1),
            max_samples=min(len(left), ROWS_PER_TREE),
            oob_score=True,
            random_state=self.seed,
        )
        self.forest.fit(own.outcome.features[rows][self.names].to_numpy(), self.signal.squeeze())

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        """A column for each arm but the control."""
        return np.asarray(self.forest.predict(table[self.names].to_numpy())).reshape(len(table), -1)

    @property
    def related(self) -> bool:
        told = self.forest.oob_prediction_.reshape(self.signal.shape)
        tests = stats.pearsonr(told, self.signal, alternative="greater")
        return bool(np.nan_to_num(tests.pvalue, nan=1).min() < DIFFERS / told.shape[1])

    @cached_property
    def telling(self) -> list[str]:
        order = np.argsort(-self.forest.feature_importances_.round(9), kind="stable")
        return [self.names[n] for n in order[:TELLING]]


def examine_experiment(
    plan: Plan,
    experiment: Experiment,
    offered: list[str],
    withheld: list[str],
    entities: int,
    seed: int,
) -> Finding:
    """A column in which the arms differ forms no segment: it came later, or it decided the arm."""
    unbalanced, decided = _unbalanced(plan, experiment, offered)
    column, warnings = repr(experiment.treatment), []
    if decided:
        warnings.append(
            f"The treatment {column} does not look random: its arms differ widely in "
            f"{listing(decided)}. Unless that was measured afterwards, the effects mix what the "
            "treatment did with who got it, and must not be acted on. If it was, give it to "
            "--exclude."
        )
    if later := [name for name in unbalanced if name not in decided]:
        warnings.append(
            f"The arms of {column} differ in {listing(later)}, which therefore forms no segment. "
            "Either it was measured afterwards, or the treatment was not quite random."
        )
    if len(experiment.arms) < MOST_TOOK_PART * entities:
        warnings.append(
            f"Only {percent(len(experiment.arms) / entities)} of the {plan.roles.noun} have an arm "
            "and an outcome. The effects are theirs, and need not hold for others who are "
            "unlike them."
        )
    if plan.weight:
        warnings.append("The treatment's effects are those among the respondents, with no weights.")
    barred = [name for name in offered if (plan.by_name[name].column or name) in unbalanced]
    names = [name for name in offered if name not in barred]
    leaks, more = leaks_of(plan, experiment.outcome, names, (), seed) if names else ([], [])
    if not (names := [name for name in names if name not in leaks]):
        raise InputError(" ".join([*warnings, *more, "Nothing else is left to form segments."]))
    model = EffectModel(plan, experiment, names, seed)
    return Finding(
        related=model.related,
        telling=model.telling,
        withheld=[*withheld, *barred, *leaks],
        warnings=warnings + more,
        randomised=not decided,
    )


def _unbalanced(
    plan: Plan, experiment: Experiment, offered: list[str]
) -> tuple[list[str], list[str]]:
    """The columns in which the arms differ beyond chance; and those of them that may have decided
    the arm. One that no control varies in, such as whether a letter was opened, cannot have."""
    ranks = experiment.outcome.features[offered].rank(na_option="top")
    ranks = ranks.loc[:, ranks.nunique() > 1]
    by_arm = ranks.groupby(experiment.arms)
    apart = (by_arm.mean() - ranks.mean()) / ranks.std()
    p = stats.chi2.sf((apart**2).mul(by_arm.size(), axis=0).sum(), len(experiment.names) - 1)
    unbalanced = ranks.columns[p < UNBALANCED / max(len(p), 1)]
    wide = (apart.max() - apart.min() > FAR_APART) & (by_arm.nunique().iloc[0] > 1)

    def columns(names: pd.Index) -> list[str]:
        return list(dict.fromkeys(plan.by_name[name].column or name for name in names))

    return columns(unbalanced), columns(unbalanced[wide[unbalanced]])
