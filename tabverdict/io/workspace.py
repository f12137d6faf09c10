"""Where a project keeps each file, relative to its folder. dvc.yaml names the same paths."""

from pathlib import Path

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
SCHEMA = Path("data/schema.yaml")

CODE_HASHES = Path("work/code")

VALID_TABLE = Path("work/validated/table.parquet")
VALID_TEST = Path("work/validated/test.parquet")
ROW_COUNTS = Path("work/validated/rows.json")

DEVELOPMENT = Path("work/split/development.parquet")
PLAN = Path("work/split/plan.parquet")
SPLIT_RECORD = Path("work/split/record.json")
TEST_FEATURES = Path("work/test_features.parquet")
TEST = Path("work/test.parquet")

CLEARED_COLUMNS = Path("work/cleared.json")
FEATURES = Path("work/features")
TRAINED = Path("work/trained")
TIMINGS = Path("work/timings")
CALIBRATED = Path("work/calibrated")
BLEND = Path("work/blend")
ANCHORS = Path("work/anchors")
PROFILE = Path("work/profile.json")
EVALUATION = Path("work/evaluation.json")

AUDIT = Path("reports/audit.json")
COST = Path("reports/cost.json")
METRICS = Path("reports/metrics.json")
PLOTS = Path("reports/plots")
PAGE = Path("reports/report.html")
SUMMARY = Path("reports/report.md")

RELEASES = Path("releases")
RELEASED_MODEL = "model.onnx"
"""Its name within a release's numbered folder."""


def model_file(name: str) -> Path:
    return Path("models") / f"{name}.onnx"
