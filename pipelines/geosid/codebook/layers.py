"""The geo layers by the name that `codebook.geo_layer` gives them."""

from geosid.codebook.anchored import Anchored
from geosid.codebook.cosine_layer import CosineLayer
from geosid.codebook.geo_first import GeoFirst
from geosid.codebook.geo_layer import GeoLayer
from geosid.codebook.geo_rope import GeoRope

GEO_LAYERS: dict[str, type[GeoLayer]] = {
    "geo_rope": GeoRope,
    "anchored": Anchored,
    "geo_first": GeoFirst,
    "none": CosineLayer,
}
