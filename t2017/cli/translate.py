"""Translate text, one line for each line."""

import argparse
import sys
from pathlib import Path
from typing import Any

import t2017
from t2017.cli.options import add_model_and_search, search_of
from t2017.data.text import checked_blocks, line_writer, stream_blocks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_search(parser)
    parser.add_argument("--input", type=Path, metavar="FILE", help="default: standard input")
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: standard output")


def run(args: argparse.Namespace) -> None:
    stdin: Any = sys.stdin.buffer
    blocks = checked_blocks(args.input) if args.input else stream_blocks(stdin, "Standard input")
    translator = t2017.load(args.model, args.precision)
    with line_writer(args.output, inputs=[args.input or Path("/dev/stdin")]) as write:
        if not args.input and stdin.isatty():
            print("Type a line to translate it. Ctrl-D ends.", file=sys.stderr)
        for translations in translator.stream(blocks, **search_of(args)):
            write(translations)
