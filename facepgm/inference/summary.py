"""A model's values as tables with named rows, for a terminal or a notebook."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from html import escape
from itertools import product
from types import SimpleNamespace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from facepgm.errors import ModelError, suggestion
from facepgm.graph.variables import Discrete, Parent, Variable
from facepgm.inference.batch import Clips, is_one_clip
from facepgm.inference.dynamics import with_ancestors
from facepgm.inference.parts import Names, Part, checked_names, parts_of, states_of, title_of

if TYPE_CHECKING:
    from facepgm.inference.model import Model

MOST_ROWS, MOST_COLUMNS, MOST_TABLES, LINE_WIDTH = 24, 20, 24, 100
_FEWEST_COLUMNS, _LONGEST_LABEL = 5, 70
# The long run of more would make printing slow.
_MOST_JOINT_STATES = 256


class Section(NamedTuple):
    """A variable's line, and its tables by key. NaN marks a cell that has no value."""

    heading: str
    tables: dict[str, pd.DataFrame]


class Summary(Mapping[str, pd.DataFrame]):
    """Printed, large tables are cut. Each is whole, as a DataFrame, under the key shown with it."""

    def __init__(self, lines: Sequence[str], sections: Sequence[Section]) -> None:
        self.lines, self.sections = list(lines), list(sections)
        self._tables = {key: table for each in sections for key, table in each.tables.items()}

    def __getitem__(self, key: str) -> pd.DataFrame:
        if key not in self._tables:
            raise KeyError(f"no table {key!r}: {suggestion(key, self._tables)}")
        return self._tables[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __repr__(self) -> str:
        text = []
        for kind, block in self._blocks(_as_text):
            lines = block.splitlines() if kind == "table" else [_visible(block)]
            text += [""] * (kind in ("heading", "key"))
            text += ["  " * (kind in ("key", "table")) + line.rstrip() for line in lines]
        return "\n".join(text)

    def _repr_html_(self) -> str:
        tags = {"heading": "<h4>{}</h4>", "key": "<p><code>{}</code></p>", "line": "<div>{}</div>"}
        html = [
            block if kind == "table" else tags[kind].format(escape(_visible(block)))
            for kind, block in self._blocks(_as_html)
        ]
        # A notebook would otherwise set names between dollar signs as mathematics.
        return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(html) + "</div>"

    def _blocks(self, render: Callable[[pd.DataFrame], str]) -> Iterator[tuple[str, str]]:
        yield from (("line", line) for line in self.lines)
        count, cut = 0, []
        for index, (heading, tables) in enumerate(self.sections):
            if count >= MOST_TABLES:
                yield "heading", f"… and {_counted(len(self.sections) - index, 'more variable')}"
                cut += [key for each in self.sections[index:] for key in each.tables]
                break
            yield "heading", heading
            for key, table in tables.items():
                if len(tables) > 1:
                    yield "key", key
                yield "table", (text := render(table))
                cut += [key] * ("…" in text)
            count += max(len(tables), 1)
        if cut:
            yield "heading", f"Whole tables are found by key, as in summary()[{cut[0]!r}]."


def summary(model: "Model", clips: Clips | None, names: Names) -> Summary:
    network, lines = model.network, [f"Model {model.network.name!r}"]
    checked_names(network, names)
    with suppress(ModelError):  # A custom node may not tell.
        lines[0] += f", with {_counted(model.free_parameters, 'free parameter')}"
    if clips is not None:
        listed = [clips] if is_one_clip(clips) else list(clips)
        score = model.log_likelihood(listed).sum()  # type: ignore[arg-type]
        lines.append(f"On {_counted(len(listed), 'clip')}: log-likelihood {score:,.2f}")
        with suppress(ModelError):
            lines[1] += f", AIC {model.aic(listed):,.2f}, BIC {model.bic(listed):,.2f}"  # type: ignore[arg-type]
    sections = []
    for each in network.variables:
        parts = [] if each.same_as else parts_of(model.cells, each, model[each], names)
        layout = _discrete_tables if isinstance(each, Discrete) else _continuous_tables
        tables = layout(model, each, parts) if parts else {}
        sections.append(Section(_heading(model, each, parts), tables))
    return Summary(lines, sections)


def intervals(
    model: "Model", line: str, figures: Mapping[str, Mapping[str, SimpleNamespace]], names: Names
) -> Summary:
    """A row for each learned value, with its estimate and then a column for each of `figures`."""
    checked_names(model.network, names)
    sections = []
    for each in model.network.variables:
        parts = [] if each.same_as else parts_of(model.cells, each, model[each], names)
        pieces, shares = [], 0
        for part in (part for part in parts if not part.frozen):
            columns = {"estimate": part.values}
            columns |= {key: getattr(of[each.name], part.name) for key, of in figures.items()}
            rows = [f"{part.name}: {place}".rstrip(": ") for place in part.places(slice(None))]
            table = pd.DataFrame({k: part.distinct(v).ravel() for k, v in columns.items()}, rows)
            pieces.append(table[part.distinct(part.allowed).ravel()])
            shares += len(pieces[-1]) * part.are_probabilities
        tables = {each.name: pd.concat(pieces)} if pieces else {}
        for table in tables.values():
            table.attrs["probabilities"] = shares
        sections.append(Section(_heading(model, each, parts), tables))
    return Summary([line], sections)


def _heading(model: "Model", variable: Variable, parts: list[Part]) -> str:
    if isinstance(variable, Discrete):
        kind, topology = _counted(variable.size, "state"), variable.topology
        remarks = [str(topology.kind)] if topology and topology.kind != "ergodic" else []
        remarks += ["stationary start"] * variable.stationary
        remarks += ["ends in its last state"] * (variable.end == "last")
        above = with_ancestors(model.network, variable.name) if variable.has_lag else [variable]
        remarks += ["shown at inputs of 0"] * any(each.inputs for each in above)
    else:
        title = variable.family.title
        kind = type(model[variable]).__name__ if title == "custom" else title
        kind += f" in {variable.dimension} dimensions" * (variable.dimension > 1)
        remarks = [f"weight {variable.weight:g}"] * (variable.weight != 1)
    if given := [*map(title_of, variable.parents), *variable.inputs]:
        kind += ", given " + ", ".join(given)
    remarks += ["one value a clip"] * variable.static
    remarks += [f"shares the values of {variable.same_as}"] * bool(variable.same_as)
    if tied := [part for part in parts if part.tied_axes]:
        across = ", ".join(title_of(tied[0].parents[axis]) for axis in tied[0].tied_axes)
        remarks.append(f"{' and '.join(part.name for part in tied)} tied across {across}")
    if frozen := [part.name for part in parts if part.frozen]:
        remarks.append("frozen" if variable.frozen else f"{', '.join(frozen)} frozen")
    return "; ".join([f"{variable.name}: {kind}", *remarks])


def _matrix(part: Part) -> pd.DataFrame:
    """The last axis across, unless it is a parent's."""
    values = part.distinct(np.where(part.allowed, part.values, np.nan))
    if values.ndim == len(part.parents):
        return pd.DataFrame(values.ravel(), part.places(slice(None)), [part.name])
    columns = [label or part.name for label in part.labels[-1]]
    return pd.DataFrame(values.reshape(-1, len(columns)), part.places(slice(-1)), columns)


def _discrete_tables(
    model: "Model", variable: Variable, parts: list[Part]
) -> dict[str, pd.DataFrame]:
    """Moves, exits, the start and the long run make one table, with a column for each state."""
    network, name = model.network, variable.name
    found = {part.name: _matrix(part) for part in parts}
    main = found.pop("probabilities")
    states, rows = main.columns, [main]
    if "end" in found:
        rows = [pd.concat([main, found.pop("end")], axis=1)]
    if "start" in found:
        rows.insert(0, _prefixed("start", found.pop("start")))
    above = with_ancestors(network, name)
    if (name, True) in variable.parents and math.prod(e.size for e in above) <= _MOST_JOINT_STATES:
        for title, answer in (("long-run share", model.stationary), ("mean stay", model.dwell)):
            with suppress(ModelError):  # A chain with exits has no long run.
                values = answer(name, {e.name: np.zeros(e.dimension) for e in network.inputs})
                statics = [Parent(e.name) for e in above if e.static]
                places = product(*(states_of(network, each) for each in statics))
                table = pd.DataFrame(
                    values.reshape(-1, len(states)), map(", ".join, places), states
                )
                rows.append(_prefixed(title, table))
    table = pd.concat(rows)
    table.attrs["probabilities"] = len(table)
    return {name: table} | {f"{name}.{key}": each for key, each in found.items()}


def _prefixed(title: str, table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(lambda place: f"{title}, {place}" if place else title)


def _continuous_tables(
    model: "Model", variable: Variable, parts: list[Part]
) -> dict[str, pd.DataFrame]:
    """A table for each array; or one for all, if they have a value or so for each state."""
    name, parents = variable.name, model.network.shape(variable.name)[:-1]
    if model.network.shape(name)[-1] == 1 and all(p.parents == variable.axes for p in parts):
        whole = [_matrix(part._replace(tied_axes=())) for part in parts]
        narrow = all(p.name == "coefficients" or p.values.size == np.prod(parents) for p in parts)
        if narrow and all(len(table) == np.prod(parents) for table in whole):
            for part, table in zip(parts, whole, strict=True):
                slopes = part.name == "coefficients"
                table.columns = [f"× {each}" if slopes else part.name for each in table.columns]
                table.index = whole[0].index
            return {name: pd.concat(whole, axis=1)}
    return {f"{name}.{part.name}": _matrix(part) for part in parts}


def _as_text(table: pd.DataFrame) -> str:
    """With as many columns as a line holds."""
    for most in range(min(MOST_COLUMNS, max(table.shape[1], _FEWEST_COLUMNS)), 0, -1):
        text = str(_shown(table, most).add_prefix(" ").to_string())
        if most <= _FEWEST_COLUMNS or len(text.partition("\n")[0]) <= LINE_WIDTH - 2:
            break
    return text


def _as_html(table: pd.DataFrame) -> str:
    return str(_shown(table, MOST_COLUMNS).to_html(border=0))


def _shown(table: pd.DataFrame, most_columns: int) -> pd.DataFrame:
    """As text, less the middle of what is too long or too wide."""
    rows, columns = _kept(len(table), MOST_ROWS), _kept(table.shape[1], most_columns)
    # The leading rows that hold probabilities.
    values, shares = table.to_numpy(), table.attrs.get("probabilities", 0)
    cells = [
        ["…" if i is None or j is None else _number(values[i, j], i < shares) for j in columns]
        for i in rows
    ]
    index, header = (
        [f"… {len(axis) - len(kept) + 1:,} more" if i is None else _short(axis[i]) for i in kept]
        for axis, kept in ((table.index, rows), (table.columns, columns))
    )
    return pd.DataFrame(cells, index, header)


def _kept(count: int, most: int) -> list[int | None]:
    if count <= most:
        return list(range(count))
    return [*range(most - 1 - most // 4), None, *range(count - most // 4, count)]


def _number(value: float, share: bool) -> str:
    if np.isnan(value):
        return "·"
    if share and value <= 1:
        return f"{value:.4f}"
    if 1000 <= abs(value) < 1e9:
        return f"{value:,.1f}"
    return f"{value:#.4g}" if value else "0"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _visible(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def _short(label: str) -> str:
    half = _LONGEST_LABEL // 2
    return _visible(label if len(label) <= _LONGEST_LABEL else f"{label[:half]}…{label[-half:]}")
