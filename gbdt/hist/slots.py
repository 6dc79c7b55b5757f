"""The pool of slots in which waiting leaves keep their histograms (library)."""

from gbdt.hist.histogram import BIN_BYTES, COUNT
from gbdt.hist.jit import jitable
from gbdt.hist.leaf_queue import LENGTH, pop
from gbdt.hist.records import EVICTED, NO_NODE, Record
from gbdt.tree import Ints

POOL_BYTES = 2**26  # the pool may always take this much memory,
POOL_SLOTS = 130  # or this many slots if they take more,
POOL_LIMIT = 2**27  # but beyond its first four slots never more bytes than this


def count_slots(leaves: int, best_first: bool, rows: int, bins: int) -> int:
    """Return how many histograms of so many bins to keep, for so many leaves."""
    waiting = leaves // 2
    if not best_first:
        waiting = min(waiting, rows.bit_length())
    needed = waiting + 2  # for the two newest leaves
    slot_bytes = BIN_BYTES * bins
    affordable = max(POOL_SLOTS, POOL_BYTES // slot_bytes)
    return min(needed, affordable, 4 + POOL_LIMIT // slot_bytes)


@jitable
def take_slot(nodes: Record, slot_owners: Ints, free_slots: Ints) -> int:
    """Return a free slot, or evict the histogram that is cheapest to build again."""
    if free_slots[LENGTH] > 0:
        return pop(free_slots, free_slots[LENGTH])
    smallest = 0
    fewest_rows = 2**62
    for owner in slot_owners:
        still_waits = nodes[owner].left == NO_NODE
        if still_waits and nodes[owner].sums[COUNT] < fewest_rows:
            smallest = owner
            fewest_rows = nodes[owner].sums[COUNT]
    slot = nodes[smallest].slot
    nodes[smallest].slot = EVICTED
    return int(slot)
