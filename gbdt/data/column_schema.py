"""What a model remembers of one column of its training table (library)."""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from gbdt.data.categories import index_numerals, numeral, other_spellings
from gbdt.data.columns import Label
from gbdt.data.zones import Zone


@dataclass
class Column:
    """What the model remembers of one column of its training table."""

    name: str
    kind: str  # "number", "date", "duration", "category" or "empty"
    gaps: bool = False  # were any values missing in training?
    levels: list[Label] = field(default_factory=list)  # level i has the code i
    pooled: list[Label] = field(default_factory=list)  # these share the next code
    ordered: bool = False  # are the levels in an order that means something?
    identifier: bool = False  # did so many levels occur once that new ones are usual?
    missing_range: tuple[float, float] | None = None  # values that are read as missing
    offset: bool = False  # is it added to the score, and no feature? (chapter 14)
    resolution: int = 0  # the unit that its times count in, in microseconds; 0 if none
    other: bool = False  # does an unknown level get the pooled code, and not NaN?
    zone: Zone | None = None  # of dates; None if it is not known

    @property
    def size(self) -> int:
        """The number of codes; 0 unless this is a category."""
        return len(self.levels) + bool(self.pooled or self.other)

    @cached_property
    def codes(self) -> dict[Label, int]:
        """Map each level to its code, and its spelling too: 7 may come back as "7"."""
        own = {level: code for code, level in enumerate(self.levels)}
        codes = own | dict.fromkeys(self.pooled, len(self.levels))
        spelled: dict[Label, int] = {}
        for level, code in codes.items():
            spelled |= dict.fromkeys(other_spellings(str(level)), code)
        return spelled | {str(level): code for level, code in codes.items()} | codes

    @cached_property
    def numerals(self) -> dict[tuple[Decimal, bool], Label | None]:
        return index_numerals(self.levels + self.pooled)

    def find_code(self, label: Label) -> int | None:
        """Return the label's code, or None if it is not a known level."""
        code = self.codes.get(label, self.codes.get(str(label)))
        if code is not None:
            return code
        number = numeral(label)
        if number is None:
            return None
        # A file reader may have made 7 of "007", so try the levels of the other type.
        level = self.numerals.get((number, not isinstance(label, str)))
        return None if level is None else self.codes[level]
