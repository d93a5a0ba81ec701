"""The Transformer of Vaswani et al. (2017). Start at `transformer.py`."""
