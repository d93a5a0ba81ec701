"""The training peer: the same model on nn.Transformer, with length buckets and fused Adam."""

import itertools
import math
import random
import time
import warnings

import torch
from torch import nn

from benchmarks.machine import peak_memory
from t2017.config import Config, ModelConfig
from t2017.data.cache import cached_vocabulary
from t2017.data.splits import find_corpus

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


class JoeyPeer(nn.Module):
    """Joey NMT's own encoder and decoder, in the same loop."""

    def __init__(self, c: ModelConfig, vocab_size: int, max_length: int) -> None:
        from joeynmt.decoders import TransformerDecoder
        from joeynmt.embeddings import Embeddings
        from joeynmt.encoders import TransformerEncoder

        super().__init__()
        shared = {"hidden_size": c.d_model, "ff_size": c.d_ff, "num_heads": c.heads}
        shared |= {"dropout": c.dropout, "emb_dropout": c.dropout}
        shared |= {"layer_norm": "pre" if c.pre_norm else "post"}
        self.embed = Embeddings(c.d_model, scale=True, vocab_size=vocab_size, padding_idx=PAD)
        nn.init.normal_(self.embed.lut.weight, std=c.d_model**-0.5)
        self.encoder = TransformerEncoder(num_layers=c.encoder_layers, **shared)
        self.decoder = TransformerDecoder(c.decoder_layers, vocab_size=vocab_size, **shared)
        self.decoder.output_layer.weight = self.embed.lut.weight
        for name, module in self.named_modules():  # As in `Peer`, only the paper's dropout.
            if name.endswith(("_att.dropout", "pwff_layer.2")):
                module.p = 0.0

    def forward(self, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        inputs = nn.functional.pad(target[:, :-1], (1, 0), value=START)
        source_mask, target_mask = ((x != PAD)[:, None] for x in (source, inputs))
        encoded, _ = self.encoder(self.embed(source), None, source_mask)
        return self.decoder(
            self.embed(inputs), encoded, None, source_mask, None, None, target_mask
        )[0]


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
    config: Config, warm_up: int, updates: int, precision: str, micro_tokens: int, peer: str
) -> tuple[float, int]:
    """Also the peak memory."""
    corpus = find_corpus(config.data, "train")
    vocabulary = cached_vocabulary(corpus, config.data)
    sources, targets = map(
        vocabulary.encode, zip(*itertools.islice(corpus, SAMPLE_PAIRS), strict=True)
    )
    pairs = [list(pair) for pair in zip(sources, targets, strict=True)]
    pairs = [pair for pair in pairs if max(map(len, pair)) <= config.data.max_length]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    prepared = [
        (source.to(device), target.to(device), int((target != PAD).sum()))
        for source, target in bucketed(pairs, micro_tokens)
    ]
    batches, in_update = itertools.cycle(prepared), round(config.train.batch_tokens / micro_tokens)
    if device == "cuda":  # Each new shape costs it a choice of kernels, so it sees them all first.
        warm_up = max(warm_up, math.ceil(len(prepared) / in_update))

    build = JoeyPeer if peer == "joey" else Peer
    model = build(config.model, vocabulary.size, config.data.max_length).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-5, (0.9, 0.98), 1e-9, fused=True)

    def loss_of(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        with torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"):
            return nn.functional.cross_entropy(
                model(source, target).flatten(0, 1),
                target.flatten(),
                ignore_index=PAD,
                label_smoothing=config.train.label_smoothing,
            )

    if peer == "compiled":
        loss_of = torch.compile(loss_of, dynamic=True)

    def update() -> int:
        count = 0
        for source, target, tokens in itertools.islice(batches, in_update):
            count += tokens
            loss_of(source, target).backward()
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
    return tokens / (clock() - start), peak_memory()
