"""The server's Prometheus metrics."""

from collections.abc import Iterator
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from tabverdict.server.versions import Versions

LATENCY_EDGES = (1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Telemetry(Collector):
    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        self.registry = CollectorRegistry()
        counter = partial(Counter, registry=self.registry)
        self.requests = counter(
            "tabverdict_requests", "Prediction requests, by HTTP status.", ["version", "status"]
        )
        meaning = "Requests refused or failed, and rows that could not be read."
        self.errors = counter("tabverdict_errors", meaning, ["kind"])
        self.latency = Histogram(
            "tabverdict_request_seconds",
            "Time from a prediction request's headers to its answer.",
            buckets=LATENCY_EDGES,
            registry=self.registry,
        )
        for kind in ("request", "row"):
            self.errors.labels(kind)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        deployment = self._versions.deployment
        by_version, by_column = ["version"], ["version", "column"]
        share = GaugeMetricFamily(
            "tabverdict_traffic_share", "Share of requests.", labels=["version", "label"]
        )
        rows = CounterMetricFamily("tabverdict_rows", "Rows scored.", labels=by_version)
        scores = HistogramMetricFamily("tabverdict_score", "Scores given.", labels=by_version)
        missing = CounterMetricFamily("tabverdict_missing", "Missing cells.", labels=by_column)
        unknown = CounterMetricFamily("tabverdict_unknown", "New categories.", labels=by_column)
        for label, version in deployment.labelled.items():
            name, usage = version.name, version.usage
            taken = deployment.share if label == "canary" else 1 - deployment.share
            share.add_metric([name, label], taken)
            rows.add_metric([name], usage.rows)
            scores.add_metric([name], usage.score_buckets(), usage.score_sum)
            for family, counts in ((missing, usage.missing()), (unknown, usage.unknown())):
                for column, count in counts.items():
                    family.add_metric([name, column], count)
        yield from (share, rows, scores, missing, unknown)
        yield GaugeMetricFamily(
            "tabverdict_refused_files",
            "Model, routing or history files that should be in use but failed to load.",
            len(self._versions.problems),
        )
