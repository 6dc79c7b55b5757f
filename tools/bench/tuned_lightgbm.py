"""LightGBM as a careful user runs it: stopped early, and searched by Optuna."""

from dataclasses import dataclass
from typing import Any, Self

import lightgbm
import numpy as np
import optuna
from sklearn.model_selection import train_test_split

MOST_ROUNDS = 5000
PATIENCE = 50
DEFAULTS = {  # LightGBM's own, but for a penalty that a logarithmic scale can hold
    "learning_rate": 0.1,
    "num_leaves": 31,
    "min_data_in_leaf": 20,
    "feature_fraction": 1.0,
    "bagging_fraction": 1.0,
    "lambda_l2": 0.001,
    "extra_trees": False,
}

optuna.logging.set_verbosity(optuna.logging.WARNING)


def suggest(trial: optuna.Trial) -> dict[str, Any]:
    """Draw the same hyperparameters as those in which our own candidates differ."""
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.2, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 4, 128, log=True),
        "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 2, 100, log=True),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.3, 1),
        "bagging_fraction": trial.suggest_float("bagging_fraction", 0.5, 1),
        "lambda_l2": trial.suggest_float("lambda_l2", 0.001, 30, log=True),
        "extra_trees": trial.suggest_categorical("extra_trees", [False, True]),
    }


def fixed_settings(y: Any, classes: bool) -> dict[str, Any]:
    settings = {
        "objective": "l2",
        "bagging_freq": 1,
        "feature_pre_filter": False,  # so that all trials can share one binned table
        "num_threads": 2,
        "verbose": -1,
    }
    if classes and y.max() == 1:
        settings["objective"] = "binary"
    elif classes:
        settings |= {"objective": "multiclass", "num_class": y.max() + 1}
    return settings


@dataclass
class TunedLightGBM:
    """Search for so many seconds, on a fifth of the rows, and refit the best on all.

    The first trial has the defaults. With no `seconds` it is the only one, so that
    nothing is chosen but the rounds.
    """

    classes: bool
    seconds: float | None = None

    def fit(self, X: Any, y: Any) -> Self:
        fixed = fixed_settings(y, self.classes)
        X_train, X_held, y_train, y_held = train_test_split(
            X, y, test_size=0.2, random_state=0, stratify=y if self.classes else None
        )
        training = lightgbm.Dataset(X_train, y_train, params=fixed)
        held = training.create_valid(X_held, y_held)

        def held_out_loss(trial: optuna.Trial) -> float:
            booster = lightgbm.train(
                fixed | suggest(trial),
                training,
                MOST_ROUNDS,
                valid_sets=[held],
                callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
            )
            trial.set_user_attr("rounds", booster.best_iteration)
            (loss,) = booster.best_score["valid_0"].values()
            return float(loss)

        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
        study.enqueue_trial(DEFAULTS)
        if self.seconds is None:
            study.optimize(held_out_loss, n_trials=1)
        else:
            study.optimize(held_out_loss, timeout=self.seconds)

        rounds = study.best_trial.user_attrs["rounds"]
        all_rows = lightgbm.Dataset(X, y)
        self.booster = lightgbm.train(fixed | study.best_params, all_rows, rounds)
        return self

    def predict(self, X: Any) -> Any:
        return self.booster.predict(X, num_threads=2)

    def predict_proba(self, X: Any) -> Any:
        chances = self.predict(X)
        return chances if chances.ndim == 2 else np.column_stack([1 - chances, chances])
