"""Writing a trained model for other people and programs: start at `exporting.py`."""
