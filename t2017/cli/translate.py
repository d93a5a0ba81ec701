"""Translate text, one line for each line."""

import argparse
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from t2017.cli.options import add_model_and_search, load_translator, search_of
from t2017.data.text import checked_blocks, line_writer, read_lines, reusable_lines, stream_blocks
from t2017.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_search(parser)
    add = parser.add_argument
    add("--input", type=Path, metavar="FILE", help="default: standard input")
    add("--output", type=Path, metavar="FILE", help="default: standard output")
    add("--format", choices=("text", "jsonl"), help="jsonl has scores (default: with --nbest)")
    add("--nbest", type=int, metavar="N", help="the N best translations, or N samples")
    add("--target-prefixes", type=Path, metavar="FILE", help="how each line's output begins")


def run(args: argparse.Namespace) -> None:
    several = args.nbest not in (None, 1)
    if several and args.format == "text":
        raise UserError("A line of text holds one translation. Use --format jsonl with --nbest.")
    options = search_of(args)
    stdin: Any = sys.stdin.buffer
    if args.target_prefixes:
        if args.target_prefix is not None:
            raise UserError("Give --target-prefix or --target-prefixes, not both.")
        options["target_prefix"] = reusable_lines(args.target_prefixes)
        if args.input and args.input.is_file():
            _require_one_each(args.input, args.target_prefixes, options["target_prefix"])
    blocks = checked_blocks(args.input) if args.input else stream_blocks(stdin, "Standard input")
    translator = load_translator(args)
    inputs = [args.input or Path("/dev/stdin"), *filter(None, [args.target_prefixes])]
    with line_writer(args.output, inputs) as write:
        if not args.input and stdin.isatty():
            print("Type a line to translate it. Ctrl-D ends.", file=sys.stderr)
        if several or args.format == "jsonl":
            for chunk in translator.stream_candidates(blocks, **options):
                write([*map(_as_json, chunk)])
        else:
            for translations in translator.stream(blocks, **options):
                write(translations)


def _require_one_each(source: Path, path: Path, prefixes: Iterable[str]) -> None:
    lines, count = (sum(1 for _ in x) for x in (read_lines(source), prefixes))
    if lines != count:
        raise UserError(f"{source} has {lines:,} lines, but {path} has {count:,}. Give one each.")


def _as_json(candidates: list[Any]) -> str:
    best = candidates[0]
    row = {"translation": best.text, "score": best.score, "log_probability": best.log_probability}
    return json.dumps({**row, "nbest": [x._asdict() for x in candidates]}, ensure_ascii=False)
