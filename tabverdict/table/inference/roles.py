"""Apply what the user said on the command line to a table's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from tabverdict.errors import InputError
from tabverdict.io.documents import check
from tabverdict.table.column_types import TypeName
from tabverdict.table.inference.columns import is_row_id, is_time, numbers_are_times
from tabverdict.table.inference.evidence import Evidence
from tabverdict.table.inference.hints import assembled_name
from tabverdict.table.names import folded, locate
from tabverdict.table.overrides import assign
from tabverdict.table.schema import Column, Role
from tabverdict.task import Kind


@dataclass(frozen=True)
class Request:
    """What the user said. Names may differ from the table's in letter case."""

    target: str
    task: Kind | None = None
    positive: object = None
    time: str | None = None
    entity: str | None = None
    series: Sequence[str] = ()
    horizon: object = None
    exclude: Sequence[str] = ()
    entity_is_split: bool = True
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Keys of the schema, such as read.decimal or columns.zip.type."""


@dataclass(frozen=True)
class Roles:
    """A request, in the table's own names."""

    target: str
    times: list[str]
    """One column, or the parts of a date."""
    entity: str | None
    series: list[str]
    declared: dict[str, Role]
    given: dict[str, dict[str, Any]]
    """Each column's keys from --set."""

    def forced_types(
        self, evidence: Mapping[str, Evidence], task: Kind | None
    ) -> dict[str, TypeName]:
        named = (self.target, self.entity, *self.series, *self.times)
        if empty := [name for name in named if name and name not in evidence]:
            raise InputError(f"The column {empty[0]!r} has no values.")
        kinds: dict[str, TypeName] = dict.fromkeys(self.series, "category")
        if self.entity:
            kinds[self.entity] = "category"
        if len(self.times) == 1 and not _counts_periods(evidence[self.times[0]]):
            kinds[self.times[0]] = "time"
        elif len(self.times) == 1:
            kinds[self.times[0]] = "number"
        if task == "regression":
            kinds[self.target] = "number"
        return kinds | {name: keys["type"] for name, keys in self.given.items() if "type" in keys}

    def applied(
        self, inferred: Mapping[str, Column], evidence: Mapping[str, Evidence]
    ) -> tuple[dict[str, Column], str | None]:
        """The columns with their roles, and the name of the time to split by."""
        columns = {}
        for name, column in inferred.items():
            given = self.given.get(name, {})
            is_id = "type" not in given and is_row_id(evidence[name], column)
            role = self.declared.get(name, "id" if is_id else "feature")
            keys = column.model_dump(exclude_defaults=True) | {"role": role}
            if role == "target":  # Listing a number as missing would drop its rows.
                keys["missing"] = [x for x in column.missing if not x.lstrip("-").isdigit()]
            keys |= given
            columns[name] = check(Column, keys, f"--set columns.{name}")
        if len(self.times) < 2:
            return columns, next(iter(self.times), None)
        time = assembled_name(self.times, columns)
        role = "ignore" if any(columns[p].role == "ignore" for p in self.times) else "feature"
        # These apply to every part, and one part's sentinel of digits may be another's value.
        missing = {text for p in self.times for text in columns[p].missing if not text.isdigit()}
        keys = {"type": "time", "role": role, "parts": self.times, "missing": sorted(missing)}
        columns[time] = check(Column, keys, "--time")
        return columns, time


def assign_roles(request: Request, names: list[str], source: object) -> Roles:
    def resolve(name: str) -> str:
        return names[locate([name], names, source)[name]]

    target, excluded = resolve(request.target), list(map(resolve, request.exclude))
    entity = resolve(request.entity) if request.entity else None
    times = []
    if request.time:
        whole = folded(request.time) in map(folded, names)
        times = list(map(resolve, [request.time] if whole else request.time.split(",")))
    series = list(dict.fromkeys(map(resolve, request.series)))
    if (series or request.horizon is not None) and not times:
        raise InputError("--series and --horizon need --time, the column that orders the rows.")
    if target in (*excluded, *times, *series, entity):
        raise InputError(f"{target!r} is the target, so it cannot be excluded or split by.")
    declared: dict[str, Role] = dict.fromkeys([*times, *series], "feature")
    if entity:
        declared[entity] = "id" if request.entity_is_split else "feature"
    declared |= dict.fromkeys(excluded, "ignore")
    declared[target] = "target"
    return Roles(
        target, times, entity, series, declared, _column_overrides(request.overrides, names)
    )


def _column_overrides(overrides: Mapping[str, Any], names: list[str]) -> dict[str, dict[str, Any]]:
    """Split columns.NAME.KEY, where the name may hold dots and the key may be nested."""
    given: dict[str, dict[str, Any]] = {}
    for key, value in overrides.items():
        if key.startswith("columns."):
            name, _, last = key.removeprefix("columns.").rpartition(".")
            if name.endswith((".encoding", ".waive")) and name not in names:
                name, _, block = name.rpartition(".")
                last = f"{block}.{last}"
            if not name:
                raise InputError(f"--set {key}: name a column and a key, as in columns.zip.type.")
            if last == "type" and value not in get_args(TypeName):
                raise InputError(f"--set {key}: choose from {', '.join(get_args(TypeName))}.")
            name = names[locate([name], names, f"--set {key}: the table")[name]]
            assign(given.setdefault(name, {}), last, value)
    return given


def _counts_periods(seen: Evidence) -> bool:
    """A year or a step is a number. 20240131, epoch seconds and a serial named date are times."""
    long = seen.share(lambda text: len(text) >= 8 and is_time(text)) == 1
    return len(seen.numbers) > seen.present / 2 and not long and not numbers_are_times(seen)
