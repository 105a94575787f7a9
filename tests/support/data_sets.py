"""The settings that read each public data set, given the folder of them all, and their models."""

MINI_LM = "embedding.model=sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "embedding.model=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TOKENS_ONLY = "generative.grounding=false", "generative.epochs=12", "generative.learning_rate=0.004"


def nyc(data):
    folder = data / "foursquare_nyc"
    checkins = f"checkins.path={folder}/checkins.csv.gz", "checkins.timezone=America/New_York"
    return *checkins, f"pois.path={folder}/venues.csv", MINI_LM


def standard_nyc(data):
    """The papers' own trajectories and split, with no count filter."""
    own = "checkins.columns.trajectory=trajectory", "checkins.columns.split=split"
    checkins = f"checkins.path={data}/standard_nyc/checkins.csv.gz"
    return *nyc(data), checkins, *own, "filter.min_checkins=1"


def gowalla(data):
    folder = data / "gowalla_nyc"
    checkins = f"checkins.path={folder}/checkins.txt.gz", "checkins.format=snap"
    header = 'pois.header=["poi_id", "name", "latitude", "longitude"]'
    return *checkins, f"pois.path={folder}/venues.tsv", header, MINI_LM


def japan(data):
    return f"pois.path={data}/osm_japan/pois.parquet", MULTILINGUAL
