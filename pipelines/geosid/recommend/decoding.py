"""Beam search held to live IDs, for every model that writes ID tokens."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from geosid.core.config.models import Decoding
from geosid.core.geo import Floats, Ints
from geosid.core.scheme import SCHEME
from geosid.dataset.history import Query
from geosid.dataset.items import Items
from geosid.dataset.trie import Trie

SUFFIX_LEVEL = len(SCHEME.codes)


@dataclass(frozen=True)
class NextTokenDistribution:
    """A model's distribution over POIs: it writes an ID token by token, or points at an item."""

    next_code: Callable[[Ints], Floats]
    """From prefixes (n, length) to the probability of each code after them (n, codes)."""
    pointed: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    pointed_probabilities: Floats = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Decoder:
    items: Items
    settings: Decoding
    known_ids: Ints  # the `item_id`s that were live in training, sorted
    trie: Trie  # of the IDs, or of some other codes that name each item

    def decode(self, distribution: NextTokenDistribution, query: Query) -> tuple[Ints, Floats]:
        """The best items and their probabilities.

        The beam takes only prefixes that lead to one of the query's candidates. Unless `resolve`
        is `suffix`, an item gets the probability of its first three tokens.
        """
        if query.candidates is not None and not query.candidates.any():
            return np.empty(0, np.int64), np.empty(0)
        nodes, prefixes = np.zeros(1, np.int64), np.empty((1, 0), np.int64)
        generated = probabilities = np.array([max(1 - distribution.pointed_probabilities.sum(), 0)])
        pointing = distribution.pointed_probabilities * query.allows(distribution.pointed)
        for length, level in enumerate(self.trie.levels):
            is_suffix = length == SUFFIX_LEVEL and self.trie is self.items.trie
            children, beam = level.children(nodes)
            if query.candidates is not None:
                is_open = np.bincount(level.node_of, query.candidates)[children] > 0
                children, beam = children[is_open], beam[is_open]
            codes, members = level.prefixes[children, -1], level.first_item[children]
            if is_suffix and self.settings.resolve != "suffix":
                best = np.lexsort((self._unlearned_order(members, query), beam))
                best = best[: self.settings.beam]
                return members[best], probabilities[beam[best]]
            next_codes = distribution.next_code(prefixes)
            step = next_codes[beam, np.minimum(codes, next_codes.shape[1] - 1)]
            if is_suffix:
                step = np.where(self._is_known(members), step, self._nearness(members, beam, query))
            generated = generated[beam] * step
            holds = children[:, None] == level.node_of[distribution.pointed]
            probabilities = generated + holds @ pointing
            best = np.argsort(-probabilities, kind="stable")[: self.settings.beam]
            nodes, generated, probabilities = children[best], generated[best], probabilities[best]
            prefixes = level.prefixes[nodes]
        return members[best], probabilities

    def _unlearned_order(self, members: Ints, query: Query) -> Floats:
        if self.settings.resolve == "nearness":
            return self.items.km(query.last_item, members)
        return query.random().random(len(members))

    def _is_known(self, members: Ints) -> Ints:
        ids = self.items.item_id[members]
        found = np.minimum(np.searchsorted(self.known_ids, ids), len(self.known_ids) - 1)
        return np.asarray(self.known_ids[found] == ids)

    def _nearness(self, members: Ints, beam: Ints, query: Query) -> Floats:
        """For a suffix never trained on: 1/2 for its group's nearest POI, 1/4 for the next..."""
        order = np.lexsort((self.items.km(query.last_item, members), beam))
        place = np.argsort(order) - np.searchsorted(beam, beam)
        return np.asarray(0.5 ** (place + 1))
