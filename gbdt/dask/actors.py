"""Objects that live on the workers, and take calls in batches (library)."""

from collections.abc import Callable
from typing import Any

from distributed import Future
from distributed.protocol import pickle  # which can also send a user's own loss

from gbdt.dask.partitions import DaskPartitions, wait_with_check
from gbdt.data.dataset import Dataset


def assign_partitions(
    sizes: list[int], homes: list[str], threads: dict[str, int]
) -> dict[str, list[int]]:
    """Assign the partitions to workers, with rows in proportion to their threads.

    `homes` has the worker that holds each now. A partition moves only if that worker
    has enough rows already.
    """
    rows_per_thread = sum(sizes) / sum(threads.values())
    room = {worker: rows_per_thread * count for worker, count in threads.items()}
    shares: dict[str, list[int]] = {}
    for i in sorted(range(len(sizes)), key=lambda i: -sizes[i]):
        worker = homes[i]
        if worker not in room or room[worker] < sizes[i] / 2:
            worker = max(room, key=room.__getitem__)
        room[worker] -= sizes[i]
        shares.setdefault(worker, []).append(i)
    return shares


Build = Callable[[list[Any], int], Any]  # from a worker's partitions and threads


class WorkerActor:
    """A Dask actor. It keeps one object, and makes the calls that it is sent."""

    def __init__(self, build: Build, parts: list[Any], threads: int) -> None:
        self.resident = build(parts, threads)

    def call(self, message: bytes) -> Any:
        for method, arguments in pickle.loads(message):
            answer = getattr(self.resident, method)(*arguments)
        return answer


def start_actors(parts: DaskPartitions[Dataset], build: Build) -> list["Future[Any]"]:
    """Hand the partitions over to one actor on each worker."""
    session = parts.session
    client = parts.session.client
    actors = []
    futures = list(parts.futures.values())
    threads = session.threads()
    holders = client.who_has(futures)
    homes = [next(iter(holders[future.key]), "") for future in futures]
    for worker, share in assign_partitions(parts.sizes, homes, threads).items():
        actor = client.submit(
            WorkerActor,
            build,
            [futures[i] for i in share],
            threads[worker],
            actor=True,
            workers=[worker],
            allow_other_workers=True,
            pure=False,
        )
        session.callback(actor.cancel)
        actors.append(actor)
    parts.release()
    session.finish(actors)
    return actors


LOST = (
    "A worker was lost in mid-fit, and with it the scores of its rows. The model is "
    "as it was before. Fit again; if the worker ran out of memory, add workers first."
)


class ActorPool:
    """An actor on each worker that has rows. All of them get every call."""

    def __init__(self, parts: DaskPartitions[Dataset], build: Build) -> None:
        self.futures = start_actors(parts, build)
        self.calls = [actor.call for actor in parts.session.client.gather(self.futures)]
        self.pending: list[tuple[str, tuple[Any, ...]]] = []

    def tell(self, method: str, *arguments: Any) -> None:
        """Note a call that needs no answer. It will travel with the next question."""
        self.pending.append((method, arguments))

    def ask(self, method: str, *arguments: Any) -> list[Any]:
        """Make one round trip, and return every actor's answer."""
        self.tell(method, *arguments)
        message = pickle.dumps(self.pending)
        self.pending = []
        return self.exchange(message)

    def exchange(self, message: bytes) -> list[Any]:
        self.check()
        replies = [call(message) for call in self.calls]  # all start work at once
        try:
            return [wait_with_check(reply.result, self.check) for reply in replies]
        except OSError as error:
            raise RuntimeError(LOST) from error

    def check(self) -> None:
        if any(future.status != "finished" for future in self.futures):
            raise RuntimeError(LOST)
