"""Taking every measurement that applies to a release."""

from concurrent.futures import ThreadPoolExecutor

from geosid.quality import counts, ids, places, visits
from geosid.quality.catalogue import Measurement, Measurements
from geosid.quality.conformance import broken_contracts
from geosid.quality.evidence import Evidence

_MEASURES = (
    counts.funnel,
    counts.shares,
    counts.change_since_parent,
    ids.stability,
    ids.vectors,
    ids.groups,
    ids.index_recall,
    ids.refit_due,
    places.positions,
    places.geo_token_spread,
    places.category_drift,
    visits.travel,
    visits.days,
)


def measure(evidence: Evidence) -> Measurements:
    broken = broken_contracts(evidence.spark, evidence.tables)
    measurements = {"broken_contracts": Measurement(len(broken), "; ".join(broken) or None)}
    if broken:
        return measurements  # Nothing else can be trusted, or perhaps even read.
    # Each is a few small Spark jobs, which mostly wait.
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda take: take(evidence), _MEASURES):
            measurements |= found
    return measurements
