"""What the server counts, for Prometheus. No label holds anything that a client chose."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_RECORDS = (1, 2, 4, 8, 16, 32, 64, 128, 256)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "hier_hf_requests",
            "Requests by HTTP status; 499 where the client went.",
            ["model", "status"],
            registry=registry,
        )
        self.seconds = Histogram(
            "hier_hf_request_seconds",
            "From a request's arrival to its results.",
            ["model"],
            registry=registry,
            buckets=_SECONDS,
        )
        self.batch_records = Histogram(
            "hier_hf_batch_records", "The records in a batch.", ["model"], registry=registry, buckets=_RECORDS
        )
        self.open_requests = Gauge(
            "hier_hf_open_requests", "Requests that wait or are being worked on.", ["model"], registry=registry
        )
