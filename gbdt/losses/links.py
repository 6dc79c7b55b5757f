"""Link functions: how raw scores become predictions (library)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy.special import expit, softmax

from gbdt.tree import Floats


class LinkEngine(Protocol):
    """What a formula may do to the raw scores, besides arithmetic with numbers."""

    def exp(self, raw: Any) -> Any: ...
    def logistic(self, raw: Any) -> Any: ...
    def softmax(self, raw: Any) -> Any: ...
    def sort(self, raw: Any) -> Any: ...


class NumpyLinkEngine:
    """Computes with arrays. If there are several outputs, they are the first axis."""

    def exp(self, raw: Floats) -> Floats:
        return np.exp(raw)

    def logistic(self, raw: Floats) -> Floats:
        return np.asarray(expit(raw))

    def softmax(self, raw: Floats) -> Floats:
        return np.asarray(softmax(raw, axis=0))

    def sort(self, raw: Floats) -> Floats:
        return np.sort(raw, axis=0)


class Link(ABC):
    """A link function: the formula of its inverse, and what that formula implies."""

    #: The scores are themselves predictions, so y - raw is a residual.
    in_target_units = False
    #: Adding c to a score multiplies the prediction by exp(c).
    is_multiplicative = False
    #: The outputs are quantiles, and each row's are put in increasing order.
    sorts_quantiles = False
    #: The predictions are probabilities, and the highest score is the likeliest class.
    #: If there is only one score, it is that of class 1, and -raw that of class 0.
    for_classes = False
    #: The log-odds of class 1 are the score times this; None if that does not hold.
    log_odds_scale: float | None = None
    #: As in the softmax: each of a row's scores affects every class's probability.
    compares_scores = False
    #: `formula` is known, so that the link can be written in SQL and ONNX.
    exportable = True

    @abstractmethod
    def formula(self, engine: LinkEngine, raw: Any) -> Any:
        """Turn raw scores into predictions: in NumPy, SQL or ONNX, by the engine."""

    def mean(self, raw: Floats) -> Floats:
        predictions: Floats = self.formula(NumpyLinkEngine(), raw)
        return predictions


class IdentityLink(Link):
    in_target_units = True

    def formula(self, engine: LinkEngine, raw: Any) -> Any:
        return raw


class SortingLink(Link):
    in_target_units = True
    sorts_quantiles = True

    def formula(self, engine: LinkEngine, raw: Any) -> Any:
        return engine.sort(raw)


class LogLink(Link):
    is_multiplicative = True

    def formula(self, engine: LinkEngine, raw: Any) -> Any:
        return engine.exp(raw)


class LogitLink(Link):
    for_classes = True
    log_odds_scale = 1.0

    def formula(self, engine: LinkEngine, raw: Any) -> Any:
        return engine.logistic(raw)


class HalfLogitLink(Link):
    for_classes = True
    log_odds_scale = 2.0

    def formula(self, engine: LinkEngine, raw: Any) -> Any:
        return engine.logistic(raw * 2)


class MultinomialLogitLink(Link):
    for_classes = True
    compares_scores = True

    def formula(self, engine: LinkEngine, raw: Any) -> Any:
        return engine.softmax(raw)


class UnknownLink(Link):
    """The link of a loss whose `mean` is Python code. It promises nothing."""

    exportable = False

    def formula(self, engine: LinkEngine, raw: Any) -> Any:
        raise TypeError("This link has no formula. Call the loss's own `mean`.")


def inverse_of(link: Link) -> Callable[..., Floats]:
    """Return a method `mean` for a loss. The link is stored on the method itself."""

    def mean(self: Any, raw: Floats) -> Floats:
        """Turn scores into predictions; in a classifier, into probabilities."""
        if link.sorts_quantiles and not self.output_shape:
            return raw  # one quantile needs no sorting, and axis 0 may be the rows
        return link.mean(raw)

    vars(mean)["link"] = link
    return mean
