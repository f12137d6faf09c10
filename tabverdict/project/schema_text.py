"""Write a schema as YAML that explains itself. It goes into git, so it quotes no cells."""

import json
import re

from tabverdict.table.schema import Column, Schema

_BARE = re.compile(r"[A-Za-z_][\w./-]*", re.ASCII)
_YAML_WORDS = ("true", "false", "null", "yes", "no", "on", "off", "y", "n")

_TEMPLATE = """\
# What the table holds. `tabverdict init` proposed this: check it, edit it, and run `dvc repro`.
format: {format}

files: # in this folder, and tracked by DVC
  table: {files[table]}
  test: {files[test]} # your own test table; with null, the split sets rows aside

read:
  names: {read[names]} # the column names, for a file without a header row
  date_order: {read[date_order]} # dmy or mdy, for dates such as 01/02/2024
  decimal: {read[decimal]} # "." or ",", for numbers such as 1,234
  thousands: {read[thousands]} # with a decimal comma, false refuses 1.125 as unclear
  sheet: {read[sheet]} # where a workbook has several tables
  encoding: {read[encoding]} # of a text file that is not UTF-8
  test_encoding: {read[test_encoding]} # of the test table, where it differs

target:
  column: {target[column]}
  task: {target[task]} # binary, multiclass or regression
  labels: {target[labels]}
  positive: {target[positive]} # the binary label to detect
  quantiles: {target[quantiles]} # for regression, [0.1, 0.9] adds prediction_q10 and prediction_q90

time: {time} # with a column here, models are judged on later rows than they learned from
entity: {entity} # with a column here, each of its values stays in one split; give it the role id
series: {series} # the keys of what is followed through time, as in [store, item]
horizon: {horizon} # the longest lead from the end of the history to a predicted row, as in 8w

# Features from earlier rows. A model that has any needs --history to predict.
# stat        last (with a lag), mean, sum or count (with a window), elapsed, or lead
# of, by      the column, by default the target; and the keys, by default the series
# season      centres the window on the same point of the latest known season
# level       true on one mean of the target, relative to which the models then predict
history:{history}

# type        number, boolean, category, time, text or vector (with its size)
# role        feature (the default), target, id, ignore, weight, or incumbent (an existing score)
# available   true once you have checked that the value is known at prediction time;
#             false keeps the column from every model
# missing     values that stand for missing, as in [-999, unknown]
# segment     true reports results for each of its values
# monotone    increasing or decreasing
# waive       audit findings that you accept, as in {{CODE: your reason}}
# encoding    for the networks: {{scaling: standard, bins: 16}}, {{max_tokens: 1000, embedding: 8}}
# Constraints: required, unique, min, max, allowed.
# Reading: unit, digits, keep_case, zone, last_year, parts.
columns:
{columns}

crosses: {crosses} # categories that the networks see combined, as in [[origin, carrier]]
"""


def schema_text(schema: Schema) -> str:
    fields: dict[str, object] = {
        key: {inner: _flow(item) for inner, item in value.items()}
        if isinstance(value, dict)
        else _flow(value)
        for key, value in schema.model_dump(exclude={"columns", "history"}).items()
    }
    fields["columns"] = "\n".join(
        f"  {_flow(name)}: {_flow(_column_keys(column))}" for name, column in schema.columns.items()
    )
    entries = (
        f"\n  {_flow(name)}: {_flow(entry.model_dump(exclude_defaults=True))}"
        for name, entry in schema.history.items()
    )
    fields["history"] = "".join(entries) or " {}"
    return _TEMPLATE.format(**fields)


def _flow(value: object) -> str:
    """YAML on one line. JSON is YAML, and only the plainest words go without its quotes."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, str) and _BARE.fullmatch(value) and value.lower() not in _YAML_WORDS:
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)


def _column_keys(column: Column) -> dict[str, object]:
    keys = column.model_dump(exclude_defaults=True)
    return {key: keys[key] for key in ("type", "role", "available") if key in keys} | keys
