"""Where a project keeps each file. dvc.yaml names the same paths."""

from pathlib import Path

RELEASED_MODEL = "model.onnx"
"""Its name within a release's numbered folder."""


class Workspace:
    def __init__(self, root: Path = Path()) -> None:
        self.root = root
        self.params = root / "params.yaml"
        self.pipeline = root / "dvc.yaml"
        self.lock = root / "dvc.lock"
        self.data = root / "data"
        self.schema = root / "data/schema.yaml"
        self.audit = root / "reports/audit.json"
        self.cost = root / "reports/cost.json"
        self.metrics = root / "reports/metrics.json"
        self.plots = root / "reports/plots"
        self.page = root / "reports/report.html"
        self.summary = root / "reports/report.md"
        self.releases = root / "releases"
        self.ledger = root / "releases/ledger.json"
        self.code_hashes = root / "work/code"
        self.work = Work(root / "work")

    def model_file(self, name: str) -> Path:
        return self.root / "models" / f"{name}.onnx"


class Work:
    """What stages hand to each other. Only the scripts in stages/ use these paths."""

    def __init__(self, folder: Path) -> None:
        self.valid_table = folder / "validated/table.parquet"
        self.valid_test = folder / "validated/test.parquet"
        self.row_counts = folder / "validated/rows.json"
        self.development = folder / "split/development.parquet"
        self.development_positions = folder / "split/positions.parquet"
        self.plan = folder / "split/plan.parquet"
        self.split_record = folder / "split/record.json"
        self.sides = folder / "sides"
        self.test_features = folder / "test_features.parquet"
        self.test = folder / "test.parquet"
        self.cleared_columns = folder / "cleared.json"
        self.features = folder / "features"
        self.with_history = folder / "features/with_history.parquet"
        self.trained = folder / "trained"
        self.timings = folder / "timings"
        self.calibrated = folder / "calibrated"
        self.blend = folder / "blend"
        self.tree_blend = folder / "blend/trees"
        self.anchors = folder / "anchors"
        self.profile = folder / "profile.json"
        self.evaluation = folder / "evaluation.json"

    @property
    def model_inputs(self) -> Path:
        """The development rows with every column that a model's graph takes."""
        return self.with_history if self.with_history.exists() else self.development

    def contestants(self, roster: list[str]) -> dict[str, Path]:
        """By the roster and not by the folders, since DVC leaves a removed model's behind."""
        return {name: self.calibrated / name for name in roster} | {"blend": self.blend}
