"""work/profile.json: what each model file costs to serve and maintain."""

from tabverdict.io.documents import Document
from tabverdict.metrics import significant

TRACKED = ("latency_us", "rows_per_second", "usd_per_million", "size_mb", "training_s")


class Cost(Document):
    """One model's costs. Times are for one core."""

    latency_us: float
    latency_p95_us: float
    rows_per_second: int
    usd_per_million: float
    """For rows that arrive one at a time."""
    batch_usd_per_million: float
    size_mb: float
    training_s: float
    parameters: int
    settings: int
    preprocessing_steps: int


class Profile(Document):
    costs: dict[str, Cost]
    importance: dict[str, dict[str, float]]
    """By model, from its file: the permutation importance of each raw column."""
    provenance: dict[str, dict[str, str]]
    """By model, from its file."""
    packages: dict[str, float]
    """The megabytes of each package that serving installs. All model files need the same."""
    core_hour_usd: float
    machine: str

    def tracked(self) -> dict[str, dict[str, float]]:
        """reports/cost.json: few and coarse figures, since timings differ in every diff."""
        return {
            name: {key: significant(getattr(cost, key), 2) for key in TRACKED}
            for name, cost in self.costs.items()
        }
