"""The method written out literally, in float64, with none of the product's code."""

import numpy as np
from sklearn.metrics.pairwise import haversine_distances


def km(a, b):
    return 6371 * haversine_distances(np.radians([a]), np.radians([b]))[0, 0]


def centre(positions):
    lat, lon = np.radians(positions).T
    x, y, z = (
        (np.cos(lat) * np.cos(lon)).sum(),
        (np.cos(lat) * np.sin(lon)).sum(),
        np.sin(lat).sum(),
    )
    return np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])


def bearing(a, b):
    """From the target's components along the local east and north axes."""
    (lat0, lon0), (lat, lon) = np.radians([a, b])
    target = np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    east = [-np.sin(lon0), np.cos(lon0), 0]
    north = [-np.sin(lat0) * np.cos(lon0), -np.sin(lat0) * np.sin(lon0), np.cos(lat0)]
    return np.arctan2(target @ east, target @ north)


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def eq8(r, theta):
    def rotation(t):
        return np.kron(np.eye(len(r) // 2), [[np.cos(t), -np.sin(t)], [np.sin(t), np.cos(t)]])

    return np.concatenate([rotation(theta) @ r, rotation(-theta) @ r])


def eq12(r, sigma, d, alpha, beta):
    return np.concatenate([eq8(r, alpha * sigma), eq8(r, beta * d)])


def codes_from_tables(release):
    """Each POI's three `geo_rope` codes, from the published tables alone."""
    book = release.table("codebooks").sort("code")
    layers = [np.array(book.filter(layer=n)["centroid"].to_list()) for n in (1, 2, 3)]
    layers = [c / np.linalg.norm(c, axis=1, keepdims=True) for c in layers]
    cells = {(c["code_1"], c["code_2"]): c for c in release.table("cells").to_dicts()}
    alpha, beta = (release.manifest["settings"]["codebook"][name] for name in ("alpha", "beta"))
    found = {}
    for poi in release.table("pois").join(release.table("embeddings"), "embedding_id").to_dicts():
        r, codes = np.array(poi["vector"]), []
        for centroids in layers[:2]:
            codes.append(int((centroids @ r).argmax()))
            r = r - (centroids[codes[-1]] @ r) * centroids[codes[-1]]
            r = r if np.linalg.norm(r) > 1e-4 else np.ones(len(r))
            r = r / np.linalg.norm(r)
        cell = cells[tuple(codes)]
        ends = (cell["latitude"], cell["longitude"]), (poi["latitude"], poi["longitude"])
        sigma, d = bearing(*ends), np.pi * min(km(*ends) / cell["radius_km"], 1)
        s, t = (alpha * sigma, beta * d) if km(*ends) >= 0.001 else (0, 0)
        third = layers[2] @ np.kron([np.cos(s), np.sin(s), np.cos(t), np.sin(t)], r)
        found[poi["poi_id"]] = (*codes, int(third.argmax()))
    return found


def stored_codes(release):
    rows = release.table("sids", ["poi_id", "code_1", "code_2", "code_3"]).iter_rows()
    return {poi_id: tuple(codes) for poi_id, *codes in rows}
