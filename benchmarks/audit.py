"""Audit a folder of tables, and print the findings and the audit stage's time.

The folder holds either `catalog.json`, which gives each table's `file`, `target` and perhaps
`pandas_read_csv.names`, or one folder for each table with `train.parquet`, `holdout.parquet`
and `task.json`. Nothing but the target is declared, and the time where a task names one.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tabverdict.audit.findings import Audit, Severity
from tabverdict.io.workspace import Workspace

MOST_COLUMNS_SHOWN = 4


def tables(folder: Path) -> Iterator[tuple[str, list[str]]]:
    """Each table's name, and the arguments with which `init` reads it."""
    if (catalog := folder / "catalog.json").is_file():
        for name, entry in json.loads(catalog.read_bytes()).items():
            names = entry.get("pandas_read_csv", {}).get("names")
            header = [f"--set=read.names={json.dumps(names)}"] if names else []
            yield name, [str(folder / entry["file"]), f"--target={entry['target']}", *header]
    for path in sorted(folder.glob("*/task.json")):
        task = json.loads(path.read_bytes())
        arguments = [str(path.with_name("train.parquet")), f"--target={task['target']}"]
        arguments += [f"--test={path.with_name('holdout.parquet')}"]
        yield path.parent.name, arguments + [f"--time={task['time']}"] * bool(task["time"])


def tabverdict(project: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "tabverdict", *arguments]
    return subprocess.run(command, cwd=project, capture_output=True, text=True)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def summary(audit: Audit, severity: Severity) -> str:
    columns: dict[str, list[str]] = {}
    for finding in audit.findings:
        if finding.severity == severity:
            columns.setdefault(finding.code, []).extend(finding.columns)
    return "; ".join(
        f"{code} ({', '.join(names[:MOST_COLUMNS_SHOWN])})" if names else code
        for code, names in columns.items()
    )


def measure(project: Path, arguments: list[str]) -> str:
    steps = [["init", *arguments], *(["stage", s] for s in ("fingerprint", "validate", "split"))]
    for step in steps:
        if (result := tabverdict(project, *step)).returncode:
            return f"| | | failed: {result.stderr.strip().splitlines()[-1]} | | |"
    wall, cpu = time.perf_counter(), children_cpu()
    result = tabverdict(project, "stage", "audit")
    wall, cpu = time.perf_counter() - wall, children_cpu() - cpu
    if not Workspace(project).audit.is_file():
        return f"| | | failed: {result.stderr.strip().splitlines()[-1]} | | |"
    audit = Audit.load(Workspace(project).audit)
    cells = [f"{audit.split.counts.development:,}", f"{wall:.1f}", f"{cpu:.1f}"]
    cells += [summary(audit, "block"), summary(audit, "warn"), audit.unreviewed[0].column]
    return " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only these tables")
    options = parser.parse_args()
    print("| Table | Development rows | Seconds | CPU seconds | Blocks | Warns | Review first |")
    print("|---|--:|--:|--:|---|---|---|")
    for name, arguments in tables(options.folder.resolve()):
        if name in options.names or not options.names:
            with tempfile.TemporaryDirectory() as project:
                print(f"| {name} | {measure(Path(project), arguments)}", flush=True)


if __name__ == "__main__":
    main()
