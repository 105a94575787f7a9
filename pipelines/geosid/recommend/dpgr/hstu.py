"""The HSTU layer, with DPGR's state branch in its attention."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

HEADS = 2
STATE_WIDTH = 8  # per head
TIME_BUCKETS = 28


class Hstu(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, longest: int, context_width: int | None) -> None:
        """Without `context_width` it is plain HSTU."""
        super().__init__()
        self.longest = longest
        self.norm, self.gathered_norm = nn.LayerNorm(width), nn.LayerNorm(width, eps=1e-9)
        self.gate_and_query = nn.Linear(width, 2 * width)
        self.key_and_value = nn.Linear(width, 2 * width)
        self.position_bias = nn.Parameter(torch.zeros(longest))
        self.time_bias = nn.Parameter(torch.zeros(TIME_BUCKETS))
        self.output = nn.Linear(width, width)
        # With no bias, a token whose state is zero has no part in the branch.
        self.state = context_width and nn.Linear(context_width, 2 * HEADS * STATE_WIDTH, bias=False)

    def forward(
        self, tokens: Tensor, states: Tensor, apart: Tensor, waits: Tensor, sees: Tensor, last: int
    ) -> Tensor:
        """The outputs of the `last` tokens. `apart`, `waits` and `sees` are (..., who, whom)."""
        normed = self.norm(tokens)
        gate, query = silu(self.gate_and_query(normed[:, -last:])).chunk(2, dim=-1)
        key, value = silu(self.key_and_value(normed)).chunk(2, dim=-1)
        scores = _heads(query) @ _heads(key).mT
        if self.state:
            state_query, state_key = self.state(states).chunk(2, dim=-1)
            scores = scores + _heads(state_query[:, -last:]) @ _heads(state_key).mT
        bias = self.position_bias[apart[-last:]] + _take(self.time_bias, waits[:, -last:])
        attention = silu(scores + bias[:, None]) * (sees[:, None, -last:] / self.longest)
        gathered = (attention @ _heads(value)).transpose(1, 2).flatten(2)
        return tokens[:, -last:] + self.output(gate * self.gathered_norm(gathered))


def _heads(vectors: Tensor) -> Tensor:
    return vectors.unflatten(-1, (HEADS, -1)).transpose(1, 2)


def _take(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, with a far quicker gradient."""
    return table.expand(*rows.shape[:-1], -1).gather(-1, rows)
