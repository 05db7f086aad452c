"""Makes modules out of source text, so that the session needs no files in the sandbox."""

import sys
from types import ModuleType


def load(sources: list[list[str]]) -> ModuleType:
    """Takes pairs of name and source, and returns the last module. The names are free again afterwards."""
    for name, source in sources:
        module = sys.modules[name] = ModuleType(name)
        exec(compile(source, f"{name}.py", "exec"), vars(module))
    for name, _ in sources:
        del sys.modules[name]
    return module
