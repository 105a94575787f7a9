"""Each method in a line."""

from geosid.compare.methods import FAMILY_OF, SETTINGS_OF

_LINES = {
    "geo_rope": "Pro-GEO's method. The third code clusters text vectors rotated by position.",
    "anchored": "The third code clusters positions, and names about the same area in every cell.",
    "geo_first": "The g token is the region that a place lies in, and is written first.",
    "none": "All three codes cluster the text, by cosine. Position plays no part.",
    "anchored_unmatched": "As anchored, but a third code names a different area in each cell.",
    "rq_kmeans": "Three layers of Euclidean k-means on the text, each on what the last left over.",
    "rq_opq": "Two layers of rq_kmeans, then optimised product quantisation.",
    "rq_vae": "A small autoencoder that learns three layers of codes for the text.",
    "rope_global": "As geo_rope, but rotated by longitude and latitude, not by place in the cell.",
    "concat_local": "Bearing and distance in the cell are appended to the vector. No rotation.",
    "concat_global": "Longitude and latitude are appended to the vector. No rotation.",
    "add_local": "Bearing and distance in the cell are added to the vector. No rotation.",
    "add_global": "Longitude and latitude are added to the vector. No rotation.",
    "rope_layer2": "As geo_rope, but position enters the second code and not the third.",
    "rope_both_layers": "As geo_rope, but position enters both the second and the third code.",
}
_TURNS = {"s+": "+bearing", "s-": "−bearing", "d+": "+distance", "d-": "−distance"}


def explain(method: str) -> str:
    if FAMILY_OF[method] == "weights":
        weights = "As geo_rope, with a weight of {alpha:g} on bearing and {beta:g} on distance."
        return weights.format_map(SETTINGS_OF[method])
    if FAMILY_OF[method] == "rotations":
        turns = ", ".join(words for turn, words in _TURNS.items() if turn in method)
        return f"As geo_rope, but with only these of its four rotations: {turns}."
    return _LINES[method]
