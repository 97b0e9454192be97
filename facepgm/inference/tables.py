"""A table with a row for each frame, as clips."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from facepgm.errors import DataError, suggestion

Columns: TypeAlias = Hashable | list[Hashable]


def clips(
    table: pd.DataFrame,
    /,
    by: Columns | None = None,
    *,
    order: Columns | None = None,
    **variables: Columns,
) -> list[dict[str, NDArray[Any]]]:
    """A DataFrame's rows as clips, such as `clips(table, by="subject", V=["a", "b"], S="label")`.

    table:     a row for each frame; an empty cell is an unobserved value
    by:        the column or columns that tell clips apart, which come in order of first appearance;
               None makes one clip. Levels of the index count as columns
    order:     the column or columns by which a clip's frames are sorted; by default, as they stand
    variables: for each variable or input, a list of columns of numbers, or one column of numbers or
               states. A static variable takes a column that does not change within a clip
    """
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"clips takes a pandas DataFrame, not {type(table).__name__}")
    if not len(table):
        raise DataError("the table has no rows")
    if not variables:
        raise DataError(f"say which columns each variable takes, as in V={list(table)[-2:]!r}")
    owners = np.zeros(len(table), np.intp)
    for name in _names(by):
        codes = _codes(table, name, "by", sort=False)
        owners = pd.factorize(owners * (codes.max() + 1) + codes)[0]
    keys = np.array([owners, *(_codes(table, name, "order", sort=True) for name in _names(order))])
    rows = np.lexsort(keys[::-1])
    for place in np.flatnonzero(~np.diff(keys[:, rows]).any(axis=0)) if len(keys) > 1 else ():
        first, second = table.index[rows[place : place + 2]].tolist()
        raise DataError(
            f"rows {first!r} and {second!r} have the same {order!r} in one clip; "
            "name in `by` every column that tells clips apart"
        )
    cuts = np.bincount(owners).cumsum()[:-1]
    pieces = [np.split(_values(table, *each)[rows], cuts) for each in variables.items()]
    return [dict(zip(variables, each, strict=True)) for each in zip(*pieces, strict=True)]


def _names(columns: Any) -> list[Hashable]:
    if isinstance(columns, set | frozenset | pd.DataFrame | pd.Series):
        raise DataError(f"give a column's name or a list of them, not a {type(columns).__name__}")
    if columns is None:
        return []
    return list(columns) if pd.api.types.is_list_like(columns) else [columns]


def _column(table: pd.DataFrame, name: Hashable, role: str) -> pd.Series:
    if isinstance(name, Hashable) and name in table.columns:
        if isinstance(column := table[name], pd.DataFrame):
            raise DataError(f"{role}: the table has {column.shape[1]} columns named {name!r}")
        return column
    if name is not None and name in table.index.names:
        return pd.Series(table.index.get_level_values(name), table.index)
    raise DataError(f"{role}: no column {name!r}; {suggestion(name, map(str, table.columns))}")


def _codes(table: pd.DataFrame, name: Hashable, role: str, sort: bool) -> NDArray[np.intp]:
    column = _column(table, name, role)
    if sort and pd.api.types.is_string_dtype(column.dtype):
        column = _numbers(column, name, role)  # As text, 10 would come before 9.
    codes: NDArray[np.intp] = pd.factorize(column, sort=sort)[0]
    for row in table.index[codes < 0][:1].tolist():
        raise DataError(f"{role}: column {name!r} is empty at row {row!r}")
    return codes


def _values(table: pd.DataFrame, variable: str, columns: Columns) -> NDArray[Any]:
    """(frames, d) numbers for a list of columns; (frames,) numbers or states for one."""
    if not (names := _names(columns)):
        raise DataError(f"{variable}: it takes no columns")
    found = [_column(table, name, variable) for name in names]
    if pd.api.types.is_list_like(columns):
        numbers = [_numbers(each, name, variable) for each, name in zip(found, names, strict=True)]
        return np.column_stack([each.to_numpy(np.float64, na_value=np.nan) for each in numbers])
    if found[0].dtype.kind in "mM":
        return np.asarray(_numbers(found[0], names[0], variable))
    if isinstance(found[0].dtype, np.dtype) and found[0].dtype.kind in "biuf":
        return np.asarray(found[0])
    return np.asarray(found[0].astype(object).to_numpy(na_value=None))


def _numbers(column: pd.Series, name: Hashable, role: str) -> pd.Series:
    if column.dtype.kind in "mMc":
        raise DataError(f"{role}: column {name!r} holds {column.dtype}, not plain numbers")
    numbers = pd.to_numeric(column, errors="coerce")
    for row, value in column[numbers.isna() & column.notna()].items():
        raise DataError(f"{role}: column {name!r} is {value!r} at row {row!r}, not a number")
    return numbers
