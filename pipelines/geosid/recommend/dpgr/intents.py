"""Intent codes: a VQ-VAE over what kind of place was visited, and what was read before."""

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, normalize, one_hot

from geosid.core.geo import Ints
from geosid.dataset.items import Items
from geosid.recommend.dpgr.sequences import Vocabularies, kinds_of
from geosid.recommend.training import Schedule, train

WIDTH = 32
COMMITMENT = 0.25
DECAY = 0.9
STEPS = 300
SCHEDULE = Schedule(batch_size=256, epochs=1, learning_rate=0.003)
# The kind of place says most about an intent, and the action on a content item least.
SIGNAL_SCALES = {"kinds": 1, "topics": 0.7, "actions": 0.3}
TOKEN_SHARE = 0.6  # Of a kind's vector, the part that comes from its places' `a` tokens.
RESTARTS_PER_STEP = 4
DEAD = 0.01  # A code with a lower moving count starts again.


class IntentCoder(nn.Module):  # type: ignore[misc]
    """Reads signals (n, 3): a POI's kind, and a content event's topic and action.

    The paper's fourth part, the action on the POI, is always a check-in here.
    """

    def __init__(self, words: Vocabularies, codes: int) -> None:
        super().__init__()
        # Fixed, since vectors trained to be easy to reconstruct would all become one.
        for name, scale in SIGNAL_SCALES.items():
            vectors = scale * torch.randn(len(getattr(words, name)), WIDTH)
            self.register_buffer(name, vectors)
        self.encoder, self.decoder = _perceptron(3 * WIDTH, WIDTH), _perceptron(WIDTH, 3 * WIDTH)
        self.register_buffer("codebook", torch.zeros(codes, WIDTH))
        self.register_buffer("counts", torch.zeros(codes))

    def fit(self, items: Items, words: Vocabularies, signals: Ints) -> None:
        """Before the recommender, as no gradient passes between the two."""
        # Kinds whose places have the same `a` tokens start near each other.
        tokens = torch.zeros(len(self.kinds), WIDTH)
        of_code = torch.randn(int(items.meaning.max()) + 1, WIDTH)
        tokens.index_add_(0, torch.tensor(words.kinds(kinds_of(items))), of_code[items.meaning])
        self.kinds.lerp_(WIDTH**0.5 * normalize(tokens).to(self.kinds), TOKEN_SHARE)
        rows = torch.tensor(signals, device=self.kinds.device)
        train(
            self,
            lambda drawn: self._loss(rows[torch.randint(len(rows), drawn.shape)]),
            STEPS * SCHEDULE.batch_size if len(rows) else 0,
            SCHEDULE,
        )

    def codes(self, signals: Ints) -> Ints:
        distinct, which = np.unique(signals, axis=0, return_inverse=True)
        with torch.no_grad():
            latent = self.encoder(self._embed(torch.tensor(distinct, device=self.kinds.device)))
            return np.asarray(torch.cdist(latent, self.codebook).argmin(dim=1).cpu().numpy()[which])

    def _embed(self, signals: Tensor) -> Tensor:
        kind, topic, action = signals.T
        return torch.cat([self.kinds[kind], self.topics[topic], self.actions[action]], dim=1)

    def _loss(self, signals: Tensor) -> Tensor:
        embedded = self._embed(signals)
        latent = self.encoder(embedded)
        quantised = self._update_codebook(latent.detach())
        rebuilt = self.decoder(latent + (quantised - latent).detach())
        return mse_loss(rebuilt, embedded) + COMMITMENT * mse_loss(latent, quantised)

    def _update_codebook(self, latent: Tensor) -> Tensor:
        """Moves each code to the moving average of its members. Returns each row's code vector."""
        gaps, nearest = torch.cdist(latent, self.codebook).min(dim=1)
        members = one_hot(nearest, len(self.codebook)).to(latent)
        sums = (self.counts[:, None] * self.codebook).lerp(members.T @ latent, 1 - DECAY)
        self.counts.lerp_(members.sum(dim=0), 1 - DECAY)
        is_live = self.counts > DEAD
        self.codebook[is_live] = sums[is_live] / self.counts[is_live, None]
        quantised = self.codebook[nearest]
        if len(dead := (~is_live).nonzero()[:RESTARTS_PER_STEP, 0]):
            self.codebook[dead] = latent[torch.multinomial(gaps**2 + 1e-12, len(dead), True)]
            self.counts[dead] = 1 - DECAY
        return quantised


def code_quality(codes: Ints, kinds: Ints, size: int) -> dict[str, float]:
    """The share of codes in use, and of visits whose kind is the commonest of their code."""
    pairs = pl.DataFrame({"code": codes, "kind": kinds}).group_by("code", "kind").len()
    commonest = pairs.group_by("code").agg(pl.col("len").max())["len"]
    return {
        "code_usage": len(commonest) / size,
        "category_purity": float(commonest.sum()) / len(codes),
    }


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 2 * WIDTH), nn.SiLU(), nn.Linear(2 * WIDTH, outputs))
