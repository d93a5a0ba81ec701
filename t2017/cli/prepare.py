"""Download the data, learn the vocabulary and fill the token cache, ahead of a job."""

import argparse

from t2017.cli.options import add_config, config_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)


def run(args: argparse.Namespace) -> None:
    config = config_of(args)
    from t2017.data.prepare import prepare
    from t2017.data.sizing import sized

    vocabulary = None
    if config.init_from:
        from t2017.runs.loading import load_model

        vocabulary = load_model(config.init_from).vocabulary
    print(prepare(sized(config).data, vocabulary))
