"""The one list of the built-in losses (library).

A loss that is imported here can be named in `loss=`, saved in a model file, and
imported from `gbdt`.
"""

import re
from inspect import signature

from gbdt.losses.base import Loss as Loss
from gbdt.losses.classification import ExponentialLoss as ExponentialLoss
from gbdt.losses.classification import LogLoss as LogLoss
from gbdt.losses.classification import MultinomialLoss as MultinomialLoss
from gbdt.losses.cox import Cox as Cox
from gbdt.losses.quantile import Quantile as Quantile
from gbdt.losses.regression import AbsoluteError as AbsoluteError
from gbdt.losses.regression import Huber as Huber
from gbdt.losses.regression import SquaredError as SquaredError
from gbdt.losses.tweedie import Gamma as Gamma
from gbdt.losses.tweedie import Poisson as Poisson
from gbdt.losses.tweedie import Tweedie as Tweedie

# The losses above, by the names of their classes.
LOSSES: dict[str, type[Loss]] = {
    name: value
    for name, value in globals().copy().items()
    if isinstance(value, type) and issubclass(value, Loss) and value is not Loss
}
# Those that a user passes to an estimator. The others come with their estimator.
PUBLIC_LOSSES = [
    name
    for name, loss in LOSSES.items()
    if loss.task in ("regression", "classification")
]


def setting_name(loss: type[Loss]) -> str:
    """Return the text for `loss=`: "squared_error" for SquaredError, and so on."""
    words = re.findall(r"[A-Z][^A-Z]*", loss.__name__)
    return str(vars(loss).get("setting_name", "_".join(words).lower()))


def named_losses(task: str) -> dict[str, type[Loss]]:
    """Return a task's losses that need no argument, each under its `setting_name`."""
    found = {}
    for loss in LOSSES.values():
        arguments = signature(loss).parameters.values()
        has_defaults = all(each.default is not each.empty for each in arguments)
        if loss.task == task and has_defaults:
            found[setting_name(loss)] = loss
    return dict(sorted(found.items()))
