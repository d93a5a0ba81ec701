"""`t2017 quickstart`: the whole tool in a minute, on a synthetic corpus."""
