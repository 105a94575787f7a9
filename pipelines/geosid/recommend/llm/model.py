"""Tuning the language model on next places, and decoding IDs from it."""

from copy import deepcopy
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import torch

from geosid.config.models import ModelSettings
from geosid.errors import InputError
from geosid.geo import Floats
from geosid.query.items import Ints, Items
from geosid.recommend.decoding import Belief, Decoder
from geosid.recommend.llm.loading import Recipe, load
from geosid.recommend.log import Log, Query
from geosid.recommend.prompts import INSTRUCTION, history_prompt
from geosid.recommend.recommender import Lesson, State, from_json, nested, part, to_json
from geosid.recommend.training import load_state, pick_device, to_state, train, trainable

VALIDATION_EXAMPLES = 500


class Llm:
    def __init__(self, items: Items, settings: ModelSettings, recipe: Recipe, known: Ints) -> None:
        self.items, self.depth = items, settings.llm.beam
        self.device = pick_device(settings.evaluation.device)
        self.network, self.tokenizer, fingerprint = load(recipe, self.device)
        self.recipe = replace(recipe, fingerprint=fingerprint)
        self.decoder = Decoder(items, settings.llm, known)
        self._sids = items.frame["sid"].to_list()
        numbers = np.array(self.tokenizer.convert_tokens_to_ids(recipe.tokens))
        self._token_of = np.split(numbers, items.token_offsets[1:])  # by level and code

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        items, past, settings = lesson.items, lesson.past, lesson.settings.llm
        torch.manual_seed(lesson.settings.evaluation.seed)
        recipe = Recipe(
            settings.model, None, items.vocabulary, settings.lora_rank, settings.history
        )
        model = cls(items, lesson.settings, recipe, np.sort(items.item_id))
        taught = past.examples("train", settings.examples)
        held_out = past.examples("validation", VALIDATION_EXAMPLES)

        def validation_loss() -> float:
            batches = torch.tensor(held_out.astype(np.int64)).split(settings.batch_size)
            return float(np.mean([float(model._loss(past, rows.numpy())) for rows in batches]))

        train(
            model.network,
            lambda chosen: model._loss(past, taught[chosen]),
            validation_loss if len(held_out) else None,
            examples=len(taught),
            batch_size=settings.batch_size,
            epochs=settings.epochs,
            learning_rate=settings.learning_rate,
        )
        return model

    def rank(self, query: Query) -> Ints:
        def next_code(prefixes: Ints) -> Floats:
            logits = prompted.logits
            if length := prefixes.shape[1]:
                cache = deepcopy(prompted.past_key_values)
                cache.batch_repeat_interleave(len(prefixes))
                logits = self._run(self._tokens(prefixes), 1, past_key_values=cache).logits
            odds = logits[:, -1, self._token_of[length]].double().softmax(dim=1)
            return np.asarray(odds.cpu().numpy())

        with torch.inference_mode():
            prompted = self._run([self._prompt(query)], 1, use_cache=True)
            return self.decoder.decode(Belief(next_code), query)[0]

    def state(self) -> State:
        recipe = to_json(asdict(self.recipe))
        weights = nested("weights", to_state(trainable(self.network)))
        return {"recipe": recipe, "known": self.decoder.known_ids} | weights

    @classmethod
    def restore(cls, items: Items, settings: ModelSettings, state: State) -> Self:
        model = cls(items, settings, Recipe(**from_json(state["recipe"])), state["known"])
        load_state(trainable(model.network), part("weights", state))
        return model

    def _loss(self, past: Log, rows: Ints) -> torch.Tensor:
        """Of the answers' tokens alone. Padding is on the left, so that they line up."""
        answers = self._tokens(self.items.codes[past.visits.item[rows]])
        texts = [
            torch.tensor([*self._prompt(past.query(row)), *answer[:-1]])
            for row, answer in zip(rows, answers.tolist(), strict=True)
        ]
        ids = torch.nn.utils.rnn.pad_sequence(texts, True, -1, padding_side="left").to(self.device)
        mask = (ids >= 0).long()
        positions = (mask.cumsum(dim=1) - 1).clamp(min=0)
        logits = self._run(
            ids.clamp(min=0), 4, attention_mask=mask, position_ids=positions, use_cache=False
        ).logits
        wanted = torch.tensor(answers, device=self.device)
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), wanted.flatten())

    def _run(self, ids: Any, last: int, **inputs: Any) -> Any:
        """With logits for only the `last` positions."""
        ids = torch.as_tensor(ids, device=self.device)
        with torch.autocast(self.device.type, torch.bfloat16, _has_bfloat16(self.device)):
            return self.network(input_ids=ids, logits_to_keep=last, **inputs)

    def _prompt(self, query: Query) -> list[int]:
        text = f"{INSTRUCTION}\n{history_prompt(query, self._sids, self.recipe.history)}"
        ids: list[int] = self.tokenizer.encode(text)
        if len(ids) + 3 > (
            limit := getattr(self.network.config, "max_position_embeddings", np.inf)
        ):
            raise InputError(
                f"A prompt has {len(ids):,} tokens, and {self.recipe.model} reads {limit:,}.",
                "Lower llm.history.",
            )
        return ids

    def _tokens(self, codes: Ints) -> Ints:
        return np.column_stack([self._token_of[n][column] for n, column in enumerate(codes.T)])


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
