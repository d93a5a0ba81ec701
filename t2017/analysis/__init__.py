"""Looking inside a model. Each function takes what `t2017.load` returns."""

from t2017.analysis.alignment import align
from t2017.analysis.gold import alignment_error
from t2017.analysis.inspection import inspect
from t2017.analysis.reading import activations
from t2017.analysis.study import study_heads

__all__ = ["activations", "align", "alignment_error", "inspect", "study_heads"]
