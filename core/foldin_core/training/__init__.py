"""From feedback to a model: fitting, the holdout, the tuner and evaluation."""
