"""Training, evaluation and prediction. `gtsops.models` exports the entry points."""
