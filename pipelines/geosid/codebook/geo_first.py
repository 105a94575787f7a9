"""Geography as the first token: a POI's `g` code is its nearest anchor, whatever its cell.

So a `g` token is exactly one region, and a model chooses where before it chooses what.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

from scipy.spatial import KDTree

from geosid.codebook.anchored import fit_anchors
from geosid.codebook.cells import Cells
from geosid.codebook.geo_layer import GeoLayer, TrainingData
from geosid.codebook.places import Places
from geosid.core.geo import Ints, unit_vectors
from geosid.core.scheme import GEO_FIRST


@dataclass(frozen=True)
class GeoFirst(GeoLayer):
    """Its centroids are the anchors."""

    scheme: ClassVar = GEO_FIRST
    keeps_tokens_local: ClassVar = True
    reads_residuals: ClassVar = False

    @classmethod
    def fit(cls, data: TrainingData, start: Self | None) -> Self:
        old = start.centroids if start else None
        return cls(
            data.settings, fit_anchors(data.sample.first, data.size, data.settings.seed, old)
        )

    def label(self, places: Places, cells: Cells) -> Ints:
        codes: Ints = KDTree(self.centroids).query(unit_vectors(places.latitude, places.longitude))[
            1
        ]
        return codes
