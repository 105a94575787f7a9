"""What a model has learned, as named arrays, which are stored with no pickle."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

State = dict[str, NDArray[Any]]


def nested(name: str, state: State) -> State:
    return {f"{name}.{key}": array for key, array in state.items()}


def part(name: str, state: State) -> State:
    """What `nested` put under this name."""
    start = f"{name}."
    return {key.removeprefix(start): state[key] for key in state if key.startswith(start)}


def to_json(value: object) -> NDArray[np.uint8]:
    """For the parts of a state that are not numbers."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def from_json(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
