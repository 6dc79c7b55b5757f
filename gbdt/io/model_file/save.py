"""Write a model file, whole or not at all (library)."""

import os
import shutil
from pathlib import Path
from typing import Any
from uuid import uuid4

from gbdt.data.collector import collector_paused
from gbdt.io.model_file.document import dumps, model_document
from gbdt.io.model_file.load import MAX_BYTES, read_model
from gbdt.io.model_file.read_parts import error_context, require


def replace_file(path: Path, content: bytes) -> None:
    """Whatever happens, `path` holds either its old content or all of the new."""
    temporary = path.with_name(f".gbdt-{uuid4().hex}.tmp")
    try:
        with open(temporary, "xb") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # the content reaches the disk before the name
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


@collector_paused()
def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one JSON file, which later releases will also load.

    An earlier file of that name is replaced only when the new one is complete.

    Parameters
    ----------
    model : a fitted estimator
        A loss of your own is refused, since it is code. Such a model can be pickled.
    path : str or path

    Examples
    --------
    >>> import gbdt, tempfile
    >>> model = gbdt.GBDTClassifier().fit([[1], [2], [8], [9]], list("aabb"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gbdt.save(model, f"{folder}/model.json")
    ...     gbdt.load(f"{folder}/model.json").predict([[7]]).tolist()
    ['b']
    """
    document = model_document(model)
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder '{target.parent}'. Make it first.")
    if target.exists() and not target.is_file():
        raise ValueError(f"'{path}' is not a regular file. Give the name of a file.")
    with error_context("Cannot save a model that could not be loaded"):
        read_model(document)
        content = dumps(document).encode()
        require(len(content) <= MAX_BYTES, f"it is over {MAX_BYTES:,} bytes. Pickle it")
    replace_file(target, content)
