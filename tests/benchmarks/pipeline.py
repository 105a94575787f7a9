"""Whole runs: NYC, Japan's second night, ten times the data, and skew. Name some, or run all."""

import shutil
import sys

import polars as pl

from tests.benchmarks.common import FOLDER, MULTILINGUAL, data, geosid, record, run

POIS, CHECKINS = 200_000, 5_000_000


def nyc():
    runs = sorted((_nyc() for _ in range(3)), key=lambda found: found["seconds"])
    return runs[1] | {"range": [runs[0]["seconds"], runs[2]["seconds"]]}


def _nyc():
    return run(
        FOLDER / "nyc",
        f"checkins.path={data('foursquare_nyc/checkins.csv.gz')}",
        "checkins.timezone=America/New_York",
        f"pois.path={data('foursquare_nyc/venues.csv')}",
        "embedding.model=sentence-transformers/all-MiniLM-L6-v2",
    )


def japan():
    pois, path = pl.read_parquet(data("osm_japan/pois.parquet")), FOLDER / "japan.parquet"
    settings = f"pois.path={path}", MULTILINGUAL
    pois.sample(fraction=1 / 1.01, seed=0).write_parquet(path)
    first = run(FOLDER / "japan", *settings)
    pois.write_parquet(path)
    second = run(FOLDER / "japan", *settings, fresh=False)
    return {"first": first, "second": second, "ratio": second["seconds"] / first["seconds"]}


def growth():
    even = _synthetic(1)
    skewed = _synthetic(1, "--top-user", 0.05, "--top-chain", 0.3)
    tenfold = _synthetic(10)
    others = {"skewed": skewed, "tenfold": tenfold}
    return {"even": even} | {
        name: found | {"ratio": found["seconds"] / even["seconds"]}
        for name, found in others.items()
    }


def _synthetic(times, *options):
    folder = FOLDER / "synthetic"
    shutil.rmtree(folder, ignore_errors=True)
    sizes = "--pois", POIS * times, "--checkins", CHECKINS * times, "--dim", 128
    geosid("synth", "--output", folder, *sizes, *options)
    return run(
        folder / "out", "spark.conf.spark.driver.memory=2g", config=folder / "synthetic.toml"
    )


if __name__ == "__main__":
    benchmarks = {benchmark.__name__: benchmark for benchmark in (nyc, japan, growth)}
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or benchmarks:
        record(**{name: benchmarks[name]()})
