"""Which column names the animals: a heading proposes, and the values decide."""

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.errors import DataError
from movestate.common.wording import listed, option
from movestate.io.cells import as_text
from movestate.io.names import chosen_column, column_for, columns_for
from movestate.tracks.coordinates import axes_of
from movestate.tracks.options import NONE
from movestate.tracks.roles.evidence import Sample, Split

# Columns with a meaning of their own, which can sort fixes into smoother tracks without naming animals.
_NOT_ANIMALS = ["time", "sensor", "argos_class", "quality", "visible", "outlier", "utm_zone", "dop", "error_model"]


def asked_animals(table: pd.DataFrame, asked: str) -> list[str]:
    if asked == NONE and asked not in table:
        return []
    return [chosen_column(table, name) for name in ([asked] if asked in table else asked.split(","))]


def named_animals(table: pd.DataFrame, role: str = "id") -> list[str]:
    """The columns with a role's headings, less those that are blank or differ on every row."""
    return [name for name in columns_for(table, role) if table[name].notna().any() and not numbers_rows(table[name])]


def numbers_rows(column: pd.Series) -> bool:
    return len(column) > 3 and column.iloc[:200].is_unique and column.is_unique


def comes_in_runs(column: pd.Series) -> bool:
    head = pd.factorize(column.iloc[:200])[0]
    return bool(np.count_nonzero(np.diff(head)) <= head.max() < 1 + len(head) / 2)


def find_animals(sample: Sample, used: list[str], account: Account) -> list[str]:
    """The column under which the rows make the most plausible tracks or series. `used` columns have other roles."""
    table = sample.table
    usual = [name for name in named_animals(table) if name not in used]
    is_alone = len(usual) == 1 and set(table) <= {usual[0], *used} and comes_in_runs(table[usual[0]])
    if column_for(usual, "animal") or is_alone:
        _note_second(usual[1:], account)
        # Names may be unique only within a site or a project. Movebank's studies are told apart later.
        if not (is_alone or column_for(table, "study")) and (named := sample.split_by(usual[0])).ties > 0.2:
            for split in sample.splits([*used, usual[0]], named.names):
                if split.unties(named) and (sample.points is None or split.leaps_between(named)):
                    raise _jumps("Animals of one name differ between", split, named)
        return usual[:1]
    possible = [name for name in named_animals(table, "maybe_id") if name not in usual + used]
    whole = sample.split_by()
    splits = [sample.split_by(name) for name in usual]
    splits += [split for split in map(sample.split_by, possible) if _is_borne_out(split, whole)]
    splits = [*sorted(splits, key=lambda split: _only_counts(table[split.names[0]])), whole]
    chosen = next((split for split in splits if _stands(split, splits)), splits[0])
    # A tag may be used again on another animal, but a ring is not.
    for ring in (split for split in splits if column_for(split.names, "ring")):
        is_same = ring.merges(chosen) and chosen.merges(ring)
        if not is_same and table[ring.names[0]].notna().all() and _stands(ring, splits):
            chosen = ring
            break
    skipped = [*used, *chosen.names, *(name for role in _NOT_ANIMALS for name in columns_for(table, role))]
    if sample.points is None:
        _refuse_mingled_series(chosen, skipped)
    elif not _is_convincing(chosen):
        chosen = _untangled(chosen, skipped)
    if not chosen.names:
        _note_blocks(sample, skipped, account)
        for name in [name for name in columns_for(table, "id") if name not in used][:1]:
            account.cautions.append(f"Column {name!r} is blank or does not tell animals apart, so it was not used.")
    others = [name for name in dict.fromkeys(columns_for(table, "id") + possible) if name not in chosen.names]
    _note_second(others, account)
    return list(chosen.names)


def animal_names(table: pd.DataFrame, columns: list[str]) -> pd.Series:
    names = as_text(table[columns[0]])
    for column in columns[1:]:
        names = names + " (" + as_text(table[column]) + ")"
    return names


def apart_by_study(names: pd.Series, table: pd.DataFrame) -> pd.Series:
    """In Movebank a name is unique only within its study. A name that two studies use gets the study's added."""
    study = column_for(table, "study")
    if study is None or table[study].eq(table[study].iloc[0]).all():
        return names
    studies = as_text(table[study])
    is_shared = studies.groupby(names.to_numpy()).transform("nunique").gt(1) & studies.notna()
    return as_text(names).mask(is_shared, as_text(names) + " (" + studies + ")") if is_shared.any() else names


def refuse_shared_names(fixes: pd.DataFrame) -> None:
    """Loggers may all call their track "1". Fixes of one name from each `file` must make one track together."""
    sample = Sample(fixes, fixes["time"], fixes[axes_of(fixes)])
    by_name, by_file = sample.split_by("id"), sample.split_by("id", "file")
    if by_file.n_labels > by_name.n_labels and by_file.leaps_between(by_name):
        raise DataError(
            "Several files have an animal of the same name in different places at once. Give the animals names of "
            f"their own, or make each file one animal with {option('id', NONE)}."
        )


def _note_second(names: list[str], account: Account) -> None:
    if names:
        account.runners_up["id"] = names[0]


def _is_borne_out(split: Split, whole: Split) -> bool:
    column = split.sample.table[split.names[0]]
    if column.isna().mean() > 0.5 or split.n_labels > max(1, len(split.sample) / 2):
        return False
    # A `frequency` may be a treatment, and a `wolf` of 0 or 1 a covariate.
    is_amount = column.dtype.kind in "iufb" and (column.min() == 0 or column.dtype.kind == "f")
    if split.sample.points is not None:
        return (split.is_successive and not (is_amount and column.min() == 0)) or split.beats(whole)
    is_in_blocks = split.is_successive and 1 < split.n_labels <= len(split.sample) / 5
    return (is_in_blocks and not is_amount and "freq" not in split.names[0].lower()) or split.beats(whole)


def _only_counts(column: pd.Series) -> bool:
    """Whether a column counts each animal's rows, or is the 0 that a GIS puts in every `Id`."""
    numbers = pd.to_numeric(column.iloc[:100].astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    is_zero = (numbers == 0).all() and column.nunique() == 1
    return bool(len(numbers) > 10 and (np.mean(np.diff(numbers) == 1) > 0.85 or is_zero))


def _stands(split: Split, rivals: list[Split]) -> bool:
    better = [rival for rival in rivals if rival is not split and rival.beats(split)]
    if not better or not all(rival.merges(split) for rival in better):
        return not better
    # Animals that travel together make a smooth track when they are taken as one.
    if split.keeps_a_schedule and not split.is_stacked:
        raise DataError(
            f"The groups of column {split.names[0]!r} follow one path. If they are animals that keep together, use "
            f"{option('id', split.names[0])}. If not, use {option('id', (*better[0].names, NONE)[0])}."
        )
    return split.is_stacked


def _is_convincing(split: Split) -> bool:
    if not split.names or split.n_labels > len(split.sample) / 5 or _only_counts(split.sample.table[split.names[0]]):
        return False
    return (split.is_stacked or split.keeps_a_schedule) and split.ties <= 0.2 and split.gets_somewhere


def _untangled(tangle: Split, skipped: list[str]) -> Split:
    """Look under every heading for the animals. They are taken only where no one animal could have moved so."""
    sample = tangle.sample

    def is_decisive(split: Split) -> bool:
        return split.leaps_between(tangle) or (split.unties(tangle) and split.beats(tangle) and split.gets_somewhere)

    splits = sorted(sample.splits(skipped), key=lambda split: split.roughness)
    decisive = [split for split in splits if is_decisive(split) and split.ties <= tangle.ties + 0.05]
    best = [split for split in decisive if split.roughness <= 1.3 * decisive[0].roughness]
    if best and sample.times is not None:
        if others := [split for split in best if not (split.merges(best[0]) and best[0].merges(split))]:
            names = [best[0].names[0], others[0].names[0]]
            raise DataError(f"Columns {listed(names)} could each name animals. Choose with {option('id', 'COLUMN')}.")
        if not tangle.names or (best[0].beats(tangle) and best[0].gets_somewhere):
            return min(best, key=lambda split: sample.table[split.names[0]].dtype.kind in "iuf")
    suspects = best or (
        [split for split in sample.splits(skipped, tangle.names) if is_decisive(split)]
        if tangle.names
        else [split for split in splits if _is_suspect(split, tangle)]
    )
    if suspects:
        raise _jumps("The track jumps between", suspects[0], tangle)
    return tangle


def _is_suspect(split: Split, whole: Split) -> bool:
    if split.n_labels > len(split.sample) / 3:
        return False
    within, lengths = split.lengths(), whole.lengths()
    if np.quantile(within, 0.75) < np.quantile(lengths, 0.75) / 3:
        return True
    # A burst starts a segment anyway, and so does a gap in time.
    if split.sample.times is not None or column_for(split.names, "burst"):
        return False
    return bool(np.median(lengths[split.changes]) > 2 * np.quantile(within, 0.99))


def _refuse_mingled_series(tangle: Split, skipped: list[str]) -> None:
    sample = tangle.sample
    if tangle.names and tangle.ties <= 0.05:
        return
    at_once = 1 / max(1 - tangle.ties, 1e-9)
    for split in sorted(sample.splits(skipped, tangle.names), key=lambda split: split.n_labels):
        # Beside dates that repeat, a number with many values is the time of day.
        is_number = sample.table[split.names[-1]].dtype.kind in "iuf"
        is_clock = is_number and at_once > 3.5 and sample.times is not None and not (sample.times % 86400).any()
        is_few = split.is_stacked or split.n_labels <= 3 * at_once * tangle.n_labels
        if (split.unties(tangle) and is_few and not is_clock) or split.unmingles(tangle):
            raise _jumps("The rows hold a series for each of", split, tangle)


def _jumps(finding: str, split: Split, tangle: Split) -> DataError:
    name = split.names[-1]
    return DataError(
        f"{finding} the groups of column {name!r} ({listed(split.sample.table[name].unique(), 3)}). If they are "
        f"animals, use {option('id', ','.join(split.names))}. If not, use {option('id', (*tangle.names, NONE)[0])}."
    )


def _note_blocks(sample: Sample, skipped: list[str], account: Account) -> None:
    labels = [name for name, kind in sample.table.dtypes.items() if kind.kind == "f" or column_for([name], "burst")]
    for split in sample.splits(skipped + labels):
        if split.is_stacked and split.n_labels <= len(sample) / 3:
            name = split.names[0]
            account.cautions.append(
                f"All rows were taken as one animal. If column {name!r} names animals, use {option('id', name)}."
            )
