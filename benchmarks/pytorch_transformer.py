"""The training peer: the same model on nn.Transformer, with length buckets and fused Adam."""

import itertools
import math
import random
import time
import warnings

import torch
from torch import nn

from t2017.config import Config, ModelConfig
from t2017.data.cache import cached_vocabulary
from t2017.data.corpus import find_corpus

PAD, START = 0, 2
SAMPLE_PAIRS = 200_000


class Peer(nn.Module):
    def __init__(self, c: ModelConfig, vocab_size: int, max_length: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, c.d_model)
        nn.init.normal_(self.embedding.weight, std=c.d_model**-0.5)
        angle = torch.arange(max_length)[:, None] / 1e4 ** (
            torch.arange(0, c.d_model, 2) / c.d_model
        )
        self.register_buffer("positions", torch.stack([angle.sin(), angle.cos()], -1).flatten(1))
        self.dropout = nn.Dropout(c.dropout)
        with warnings.catch_warnings(action="ignore"):
            self.transformer = nn.Transformer(
                *(c.d_model, c.heads, c.encoder_layers, c.decoder_layers, c.d_ff, c.dropout),
                batch_first=True,
                norm_first=c.pre_norm,
            )
        # The paper has no dropout on attention weights or after the ReLU, so neither has the peer.
        for module in list(self.transformer.modules()):
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0.0
            if isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
                module.dropout = nn.Identity()
        if not c.pre_norm:
            self.transformer.encoder.norm = self.transformer.decoder.norm = None

    def embed(self, tokens: torch.Tensor) -> torch.Tensor:
        scaled = self.embedding(tokens) * math.sqrt(self.embedding.embedding_dim)
        return self.dropout(scaled + self.positions[: tokens.shape[1]])

    def forward(self, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        inputs = nn.functional.pad(target[:, :-1], (1, 0), value=START)
        hidden = self.transformer(
            self.embed(source),
            self.embed(inputs),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(inputs.shape[1], inputs.device),
            tgt_is_causal=True,
            src_key_padding_mask=source == PAD,
            memory_key_padding_mask=source == PAD,
        )
        return hidden @ self.embedding.weight.T


def bucketed(pairs: list[list[list[int]]], tokens: int) -> list[list[torch.Tensor]]:
    """Padded batches of similar lengths, with about `tokens` real target tokens, shuffled."""
    pairs = sorted(pairs, key=lambda pair: (max(map(len, pair)), len(pair[1]), len(pair[0])))
    totals = itertools.accumulate(len(target) for _, target in pairs)
    groups = itertools.groupby(zip(totals, pairs, strict=True), lambda item: item[0] // tokens)
    batches = [[pair for _, pair in group] for _, group in groups]
    random.Random(0).shuffle(batches)
    return [
        [
            nn.utils.rnn.pad_sequence(list(map(torch.tensor, side)), batch_first=True)
            for side in zip(*batch, strict=True)
        ]
        for batch in batches
    ]


def tokens_per_second(
    config: Config, warm_up: int, updates: int, precision: str, micro_tokens: int
) -> float:
    corpus = find_corpus(config.data, "train")
    vocabulary = cached_vocabulary(corpus, config.data)
    sources, targets = map(
        vocabulary.encode, zip(*itertools.islice(corpus, SAMPLE_PAIRS), strict=True)
    )
    pairs = [list(pair) for pair in zip(sources, targets, strict=True)]
    pairs = [pair for pair in pairs if max(map(len, pair)) <= config.data.max_length]
    batches = itertools.cycle(bucketed(pairs, micro_tokens))

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = Peer(config.model, vocabulary.size, config.data.max_length).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-5, (0.9, 0.98), 1e-9, fused=True)

    def update() -> int:
        count = 0
        for source, target in itertools.islice(
            batches, round(config.train.batch_tokens / micro_tokens)
        ):
            count += int((target != PAD).sum())
            source, target = source.to(device), target.to(device)
            with torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"):
                loss = nn.functional.cross_entropy(
                    model(source, target).flatten(0, 1),
                    target.flatten(),
                    ignore_index=PAD,
                    label_smoothing=config.train.label_smoothing,
                )
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return count

    def clock() -> float:
        getattr(torch, device).synchronize()
        return time.perf_counter()

    for _ in range(warm_up):
        update()
    start = clock()
    tokens = sum(update() for _ in range(updates))
    return tokens / (clock() - start)
