"""A trained model as one safetensors file, under the release that it learned from."""

import hashlib
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from geosid.core.config.models import EvaluationSettings
from geosid.core.errors import CorruptReleaseError, InputError
from geosid.recommend.state import State
from geosid.storage.manifest import RELEASE_ID
from geosid.storage.reader import StoredRelease, history, models_folder
from geosid.storage.store import read_line

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"
PUBLISHED = "manifest.json"


def save_model(release: StoredRelease, name: str, state: State, learned_until: float) -> str:
    """Returns where it is. `learned_until` is the time of the last check-in that it saw."""
    state = {key: np.asarray(array, order="C") for key, array in state.items()}
    facts = {
        "format_version": str(FORMAT_VERSION),
        "model": name,
        "release_id": release.manifest.release_id,
        "codebook_id": release.manifest.codebook_id,
        "learned_until": str(learned_until),
    }
    key = _key(release.manifest.release_id, name)
    with TemporaryDirectory() as folder:
        save_file(state, file := Path(folder, "model"), facts | {"sha256": _sha256(state, facts)})
        release.store.upload(key, file)
    return f"{release.store.location}/{key}"


def load_model(release: StoredRelease, name: str, trained_on: str, first_target: float) -> State:
    """A model saved under the release `trained_on`, if it is fit to be scored on `release`."""
    where = f"{release.store.location}/{_key(trained_on, name)}"
    retrain = f"Train it with: geosid evaluate --models {name} --save"
    damaged = CorruptReleaseError(f"{where} is damaged.", retrain)
    with TemporaryDirectory() as folder:
        try:
            with (file := Path(folder, "model")).open("wb") as copy:
                copy.writelines(release.store.stream(_key(trained_on, name)))
            with safe_open(file, "numpy") as saved:
                facts = saved.metadata() or {}
                state = {key: saved.get_tensor(key) for key in saved.offset_keys()}
        except FileNotFoundError:
            raise InputError(f"There is no {where}.", retrain) from None
        except SafetensorError:
            raise damaged from None
    if facts.pop("sha256", None) != _sha256(state, facts) or facts["model"] != name:
        raise damaged
    if int(facts["format_version"]) > FORMAT_VERSION:
        raise InputError(f"A newer geosid wrote {where}.", "Upgrade geosid.")
    if facts["codebook_id"] != release.manifest.codebook_id:
        raise InputError(
            f"{where} learned the IDs of codebook {facts['codebook_id']}, and this release has "
            f"{release.manifest.codebook_id}, where they mean other places.",
            retrain,
        )
    if float(facts["learned_until"]) >= first_target:
        raise InputError(
            f"{where} has seen check-ins from the time of these targets.",
            "Score it on the test split of its own release, or of a later one.",
        )
    return state


def newest_model(release: StoredRelease, name: str) -> str:
    """The id of the newest release with this codebook under which the model is stored."""
    stored, is_outdated = release.store.modified("models"), False
    for other in history(release.store):
        if _key(other.manifest.release_id, name) in stored:
            if other.manifest.codebook_id == release.manifest.codebook_id:
                return other.manifest.release_id
            is_outdated = True
    raise InputError(
        f"{release.store.location} has no stored {name} model"
        + (" of this codebook, and IDs mean other places in another." if is_outdated else "."),
        f"Train one with: geosid train {release.store.location} --models {name}",
    )


def model_folder(release_id: str, name: str) -> str:
    if not RELEASE_ID.fullmatch(release_id):
        raise InputError(f"{release_id!r} is not a release's id.", "`geosid status` lists them.")
    return f"{models_folder(release_id)}/{name}"


def refuse_if_published(release: StoredRelease, name: str) -> None:
    folder = model_folder(release.manifest.release_id, name)
    if read_line(release.store, f"{folder}/{PUBLISHED}"):
        raise InputError(
            f"{release.store.location}/{folder} has recommendations from the model that is there.",
            f"Leave out --save, or replace them together with: geosid train --models {name}",
        )


def refuse_if_handicapped(settings: EvaluationSettings) -> None:
    """A stored model is served and scored as one that learned from everything."""
    if settings.task == "cold" or not settings.target_time:
        raise InputError(
            'With evaluation.task = "cold" or evaluation.target_time = false, part of the data is '
            "hidden from a model, so it is not stored.",
            "Leave these settings out, or only score the model, with `geosid evaluate`.",
        )


def _key(release_id: str, name: str) -> str:
    return f"{model_folder(release_id, name)}/{MODEL_FILE}"


def _sha256(state: State, facts: dict[str, str]) -> str:
    layout = {key: (array.dtype.str, array.shape) for key, array in state.items()}
    seen = hashlib.sha256(json.dumps([facts, layout], sort_keys=True).encode())
    for key in sorted(state):
        seen.update(state[key].tobytes())
    return seen.hexdigest()
