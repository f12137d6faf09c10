"""`tabverdict drift`."""

from pathlib import Path

from tabverdict.drift.assessment import assess
from tabverdict.drift.findings import NO_DRIFT, TITLES, Change, ColumnDrift, Distance, DriftReport
from tabverdict.drift.sampling import read_sample
from tabverdict.errors import InputError
from tabverdict.io.files import write_json, write_text
from tabverdict.report.rendering import render
from tabverdict.runtime.history import History, table_options
from tabverdict.runtime.model import Model

PAGE = Path(__file__).parent / "templates" / "drift.html"
ALERT_EXIT_CODE = 1
LINES_SHOWN = 12


def drift(
    model: Path,
    table: Path,
    json_path: Path | None,
    html_path: Path | None,
    settings: list[str],
    history: Path | None = None,
) -> int:
    taken = {path.resolve() for path in (model, table, history) if path}
    for output in filter(None, (json_path, html_path)):
        if output.resolve() in taken:
            raise InputError(f"{output} is named twice, and would be overwritten. Choose another.")
        taken.add(output.resolve())
    loaded = Model.open(model)
    options, history_options = table_options(loaded.card, settings)
    past = History.from_file(loaded.card, history, history_options)
    sample = read_sample(table, loaded.card, options, past)
    report = assess(loaded, sample, model.name, table.name)
    if json_path:
        write_json(json_path, report.model_dump())
    if html_path:
        write_text(html_path, page(report))
    print("\n".join(summary(report)))
    return ALERT_EXIT_CODE if report.alerts else 0


def page(report: DriftReport) -> str:
    tone = "bad" if report.alerts else "good" if report.headline == NO_DRIFT else "caution"
    return render(PAGE, report=report, titles=TITLES, tone=tone, columns=_alerted_first(report))


def summary(report: DriftReport) -> list[str]:
    compared = f"{report.rows:,} rows against a reference of {report.reference_rows:,}"
    lines = [f"{report.headline}: {compared}."]
    if report.action:
        lines = [f"{report.headline}. {compared}.", f"{report.advice}", ""]
        lines += _shortened([f"- {alert.message}" for alert in report.alerts])
    if report.unchecked:
        lines += ["", *report.unchecked]

    columns = _alerted_first(report)
    width = max(len(report.score.name), *(len(x.name) for x in columns[:LINES_SHOWN]))
    layout = f"{{:<{width}}}  {{:>10}}  {{:>12}}  {{:>16}}  {{:>16}}"
    rows = [
        layout.format(
            x.name, f"{x.reliance:.1%}", _distance(x.distance), _rates(x.missing), _rates(x.unknown)
        )
        for x in columns
    ]
    lines += ["", layout.format("column", "importance", "dist / limit", "missing", "unknown")]
    lines.append(layout.format(report.score.name, "", _distance(report.score.distance), "", ""))
    lines += _shortened(rows)
    if report.performance:
        lines += ["", f"On {report.performance.rows:,} labelled rows (recorded -> now):"]
        for name, change in (
            report.performance.metrics | {"bias": report.performance.bias}
        ).items():
            if change.recorded is not None and change.now is not None:
                lines.append(f"  {name}: {change.recorded:.4g} -> {change.now:.4g}")
    return [line.rstrip() for line in lines]


def _alerted_first(report: DriftReport) -> list[ColumnDrift]:
    alerted = [alert.column for alert in report.alerts]
    return sorted(
        report.columns, key=lambda x: alerted.index(x.name) if x.name in alerted else len(alerted)
    )


def _shortened(lines: list[str]) -> list[str]:
    if (rest := len(lines) - LINES_SHOWN) <= 0:
        return lines
    return [*lines[:LINES_SHOWN], f"... and {rest} more, in --json and --html"]


def _distance(distance: Distance | None) -> str:
    return f"{distance.value:.2f} / {distance.limit:.2f}" if distance else ""


def _rates(change: Change | None) -> str:
    return f"{change.recorded:.1%} -> {change.now:.1%}" if change else ""
