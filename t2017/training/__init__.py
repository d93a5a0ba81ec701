"""Training: start at `loop.py`."""
