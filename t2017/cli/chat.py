"""Talk with a text-to-text model, a line at a time."""

import argparse
import sys
from typing import Any

from t2017.cli.options import add_model_and_search, load_translator, search_of
from t2017.data.text import stream_blocks
from t2017.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_search(parser, task=False)
    parser.add_argument("--turns", type=int, metavar="N", help="most earlier turns to send")


def run(args: argparse.Namespace) -> None:
    if args.turns is not None and args.turns < 0:
        raise UserError(f"--turns must be at least 0, not {args.turns}.")
    from t2017.decoding.conversation import Conversation

    conversation = Conversation(load_translator(args), args.turns, **search_of(args))
    stdin: Any = sys.stdin.buffer

    def invite(text: str = "") -> None:
        if stdin.isatty():
            print(f"{text}> ", end="", file=sys.stderr, flush=True)

    invite("/reset forgets the conversation, and Ctrl-D ends it.\n")
    for message in (line for block in stream_blocks(stdin, "Standard input") for line in block):
        try:
            if message.strip() == "/reset":
                conversation.history.clear()
            else:
                sys.stdout.buffer.write(f"{conversation.say(message)}\n".encode())
                sys.stdout.flush()
        except UserError as error:
            if not stdin.isatty():
                raise
            print(error, file=sys.stderr)
        invite()
