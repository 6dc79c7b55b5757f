"""What a loss declares about itself, beyond its value and gradient (library)."""

import math
from typing import Any, Self

import numpy as np

from gbdt.losses.links import IdentityLink, Link, UnknownLink, inverse_of
from gbdt.tree import Floats


class LossTraits:
    """What the library needs to know about a loss, with a default for each trait."""

    #: The cap on the size of Newton's step, and so on a leaf's value.
    max_step: float = np.inf
    #: True if a row's gradient depends on other rows. It is then given them all at
    #: once; otherwise it may be given blocks of them, on several threads.
    couples_rows = False
    #: True if the best start depends only on the mean of y, or on the total weight of
    #: each class. Dask needs this, and a Hessian. A subclass does not inherit it.
    sums_suffice = False
    #: True for a loss like the absolute one, whose gradient is tilted if a fit stalls.
    piecewise_linear = False
    #: "regression" or "classification", to be refused by the other kind of estimator.
    task: str | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.sums_suffice = vars(cls).get("sums_suffice", False)
        # The nearest class that defines `hessian` or `curvature` supplies both names.
        for base in cls.__mro__:
            own = vars(base)
            if base is LossTraits or not ("hessian" in own or "curvature" in own):
                continue
            for name, alias in [("hessian", "curvature"), ("curvature", "hessian")]:
                if alias not in own:
                    setattr(cls, alias, own[name])
            break

    def hessian(self, y: Floats, raw: Floats) -> Floats:
        """Return each row's second derivative. Define it, to take Newton's steps.

        `curvature` is another name for the same method: define or call either.
        """
        return np.asarray(self.curvature(y, raw))  # type: ignore[attr-defined]

    @property
    def has_hessian(self) -> bool:
        return hasattr(self, "curvature") or type(self).hessian != LossTraits.hessian

    mean = inverse_of(IdentityLink())

    @property
    def link_function(self) -> Link:
        """The link whose inverse is `mean`."""
        link = getattr(self.mean, "link", None)
        return link if isinstance(link, Link) else UnknownLink()

    @property
    def is_adaptive(self) -> bool:
        """Whether the loss overrides `at`, and so may change with each round."""
        definitions = [base for base in type(self).__mro__ if "at" in vars(base)]
        return len(definitions) > 1  # one is the default, in `Loss`

    @property
    def quantile_levels(self) -> tuple[float, ...]:
        """The quantile that each output predicts. If given, `score` is pinball D²."""
        return ()

    @property
    def output_shape(self) -> tuple[int, ...]:
        """``()`` if a row has one score, and ``(n,)`` if it has n."""
        return (self.classes,) if hasattr(self, "classes") else ()

    def limit_step(self, step: Floats) -> Floats:
        if self.max_step == np.inf:
            return step
        return np.clip(step, -self.max_step, self.max_step)

    def bind(self, rows: Any) -> Self:
        """Return the loss for this `Dataset`, if it needs more of it than y."""
        return self

    def use_threads(self, pool: Any) -> None:
        """Offer a run's threads to a bound loss, which is given all rows at once."""

    def check_parameters(self) -> None:
        """Raise a ValueError if a fit would ignore one of the loss's parameters."""

    def check_targets(self, lowest: float, highest: float) -> None:
        """Raise a ValueError if the loss is not defined for targets in this range."""


def finite(amount: float) -> float:
    """Return a loss or a gradient unchanged, or stop a fit that has diverged."""
    if not math.isfinite(amount):
        raise ValueError(
            "The loss or its gradient is no longer finite. Lower learning_rate, or "
            "rescale y; if the loss is your own, check what it returns."
        )
    return amount
