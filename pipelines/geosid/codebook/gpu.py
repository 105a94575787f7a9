"""The kernel's products in torch. Near ties are still settled on the CPU, so labels are equal."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from geosid.codebook.points import Points
from geosid.core.geo import Ints
from geosid.core.vectors import Vectors
from geosid.engine.devices import chosen_device

MIN_PRODUCTS = 2**27  # Fewer take a CPU a few milliseconds.
TILE_ROWS = 8192


def device_for(products: int) -> str | None:
    """The GPU to use, if any. A Spark driver may lack the one that its executors have."""
    device = chosen_device() or "cuda"
    kind, _, number = device.partition(":")
    is_usable = products >= MIN_PRODUCTS and kind == "cuda" and int(number or 0) < _gpu_count()
    return device if is_usable else None


def nearest_with_margin(points: Points, centroids: Vectors, device: str) -> tuple[Ints, Vectors]:
    """Each point's best centroid to float32's precision, and its lead over the second."""
    import torch

    # TF32 rounds far more than the kernel allows for. Its switch is the user's and is shared by
    # all threads, so where it is on we leave it, and multiply in float64, which it never affects.
    has_tf32 = torch.backends.cuda.matmul.fp32_precision == "tf32"
    upload = partial(torch.tensor, device=device)
    dtype = torch.float64 if has_tf32 else torch.float32

    k, dim = len(centroids), points.vectors.shape[1]
    rivals = upload(centroids).to(dtype).reshape(-1, dim)
    labels, leads = np.empty(len(points), np.int64), np.empty(len(points), np.float32)
    for rows, tile in points.tiles(TILE_ROWS):
        with torch.autocast(rivals.device.type, enabled=False):  # A caller's would use 16 bits.
            cosines = upload(tile.vectors).to(dtype) @ rivals.T
        if tile.factors is not None:
            by_factor = cosines.unflatten(1, (k, -1))[upload(tile.rows)]
            cosines = (by_factor * upload(tile.factors)[:, None]).sum(2)
        best, codes = cosines.max(1, keepdim=True)
        second = cosines.scatter_(1, codes, -torch.inf).amax(1)
        labels[rows], leads[rows] = codes[:, 0].cpu().numpy(), (best[:, 0] - second).cpu().numpy()
    return labels, leads


@cache
def _gpu_count() -> int:
    if not Path("/dev/nvidiactl").exists():  # Importing torch only to ask would take seconds.
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
