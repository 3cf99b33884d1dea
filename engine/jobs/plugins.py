"""Running a function that the user names, so that it adds models and methods to this process."""

import importlib
import os
import sys
from pathlib import Path

from engine.errors import InputError
from engine.model import Model
from engine.store.models import LiveModel, offer


def load_plugin(name: str) -> None:
    """Call `FILE.py:FUNCTION` or `MODULE:FUNCTION`, and offer the wrapped models that it returns.

    This runs the user's code, so `name` must never come from a card, a link or a stored file.
    An error inside that code keeps its traceback.
    """
    where, _, function = name.rpartition(":")
    if not where or not function.isidentifier():
        raise InputError(f"{name!r} is not FILE.py:FUNCTION or MODULE:FUNCTION.")
    file = Path(where).expanduser().resolve() if where.endswith(".py") else None
    if file and not file.is_file():
        raise InputError(f"There is no file {where}.")
    # As when Python runs a script, the modules beside it can be imported.
    sys.path.insert(0, str(file.parent) if file else os.getcwd())
    module_name = file.stem if file else where
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(f"{where} could not be imported: {error}.") from error
    if file and Path(module.__file__ or "").resolve() != file:
        raise InputError(f"Another module is called {file.stem}; rename {where}.")
    if not callable(call := getattr(module, function, None)):
        raise InputError(f"{where} has no function {function}.")
    made = call()
    for model in () if made is None else made if isinstance(made, list | tuple) else [made]:
        if not isinstance(model, Model) or not isinstance(model.stored, LiveModel):
            raise InputError(f"{function} must return engine.wrap(module, classes), or nothing.")
        offer(model.stored)
