"""Run every check, apply the schema's waivers, and list what only a person can judge."""

from collections.abc import Iterator
from typing import get_args

from tabverdict.audit.checks.formula import target_is_formula
from tabverdict.audit.checks.history import whole_history_aggregate
from tabverdict.audit.checks.order import id_predicts_target, row_order_predicts_target
from tabverdict.audit.checks.outliers import target_outliers
from tabverdict.audit.checks.overlap import (
    duplicate_rows,
    entity_overlap,
    feature_shift,
    time_overlap,
)
from tabverdict.audit.checks.oversampling import oversampled_rows
from tabverdict.audit.checks.pure_values import value_gives_class
from tabverdict.audit.checks.single_column import column_gives_target, missingness_gives_target
from tabverdict.audit.checks.timing import (
    immature_labels,
    timestamp_after_prediction,
    timestamp_beside_calendar,
)
from tabverdict.audit.checks.undeclared import split_ignores_structure
from tabverdict.audit.findings import Audit, Code, Finding, Severity, Unreviewed
from tabverdict.audit.sample import AuditSample
from tabverdict.errors import InputError, suggest
from tabverdict.table.schema import Schema

# One leak often trips several of these. The first is the most specific, and is the one reported.
COLUMN_CHECKS = (
    target_is_formula,
    whole_history_aggregate,
    timestamp_after_prediction,
    timestamp_beside_calendar,
    id_predicts_target,
    missingness_gives_target,
    column_gives_target,
    value_gives_class,
)
ROW_CHECKS = (
    oversampled_rows,
    target_outliers,
    entity_overlap,
    time_overlap,
    duplicate_rows,
    row_order_predicts_target,
    immature_labels,
    feature_shift,
)
SEVERITIES = get_args(Severity)
MOST_WARNINGS_OF_A_KIND = 8


def audit(sample: AuditSample) -> Audit:
    schema = sample.schema
    _check_waivers(schema)
    on_columns = [finding for check in COLUMN_CHECKS for finding in check(sample)]
    findings = [_waived(finding, schema) for finding in _one_for_each_column(on_columns, schema)]
    leaks = {name for each in findings if each.severity == "block" for name in each.columns}
    on_rows = [*split_ignores_structure(sample, leaks)]
    on_rows += [finding for check in ROW_CHECKS for finding in check(sample)]
    findings += [_waived(finding, schema) for finding in on_rows]

    unreviewed = [
        Unreviewed(column=column.name, strength=round(column.strength.ranking, 3))
        for column in sample.features
        if column.spec.available is None
    ]
    features = schema.features
    return Audit(
        split=sample.split,
        findings=sorted(_condensed(findings), key=_severity_rank),
        unreviewed=sorted(unreviewed, key=lambda entry: -entry.strength),
        withheld=[n for n in schema.columns if n not in features and n != schema.target.column],
        sample=_describe_sample(sample),
    )


def blocked_message(result: Audit) -> str:
    lines = ["The audit found a likely leak, so nothing was trained:"]
    for finding in result.blocking:
        lines += [f"  [{finding.code}] {finding.message}", f"    {finding.remedy}"]
    return "\n".join(
        [*lines, "Then run `dvc repro` again. All findings are in reports/audit.json."]
    )


def _severity_rank(finding: Finding) -> int:
    return SEVERITIES.index(finding.severity)


def _one_for_each_column(findings: list[Finding], schema: Schema) -> Iterator[Finding]:
    """So that one waiver settles one column, without hiding anything more severe about it."""
    reported: set[str] = set()
    for finding in sorted(
        findings, key=lambda each: (_severity_rank(each), not _waiver(each, schema))
    ):
        if not reported.issuperset(finding.columns):
            reported.update(finding.columns)
            yield finding


def _condensed(findings: list[Finding]) -> Iterator[Finding]:
    """An easy, wide table would otherwise bury the other findings under one kind of warning."""
    yield from (finding for finding in findings if finding.severity != "warn")
    for code in get_args(Code):
        warnings = [each for each in findings if each.code == code and each.severity == "warn"]
        yield from warnings[:MOST_WARNINGS_OF_A_KIND]
        if names := [name for each in warnings[MOST_WARNINGS_OF_A_KIND:] for name in each.columns]:
            yield Finding(
                code=code,
                severity="warn",
                columns=names,
                message=f"The same holds for {len(names):,} more of the columns.",
                remedy="Review them as those above. reports/audit.json names them all.",
            )


def _waiver(finding: Finding, schema: Schema) -> str | None:
    """A finding about no column in particular is waived on the target."""
    names = finding.columns or [schema.target.column]
    waivers = (schema.columns[name].waive for name in names if name in schema.columns)
    return next((waive[finding.code] for waive in waivers if finding.code in waive), None)


def _waived(finding: Finding, schema: Schema) -> Finding:
    reason = _waiver(finding, schema)
    return finding.model_copy(update={"severity": "info", "waiver": reason}) if reason else finding


def _check_waivers(schema: Schema) -> None:
    for name, column in schema.columns.items():
        for code in column.waive:
            if code not in get_args(Code):
                raise InputError(
                    f"data/schema.yaml: columns.{name}.waive: {code!r} is no audit code."
                    + suggest(code, get_args(Code))
                )


def _describe_sample(sample: AuditSample) -> str:
    sampled, rows = len(sample.rows), sample.plan.rows
    which = f"all {rows:,}" if sampled == rows else f"a random {sampled:,} of the {rows:,}"
    return (
        f"The checks read {which} development rows, and no test label. Overlap was sought in all "
        f"rows, and a shift in {len(sample.test_table):,} test rows."
    )
