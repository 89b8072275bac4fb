"""A folder for each kind of record, and in it a file for each layout. A `Format` is registered by being there."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from ..io.reading import Format


@cache
def formats_of(kind: str) -> list[Format]:
    """The layouts in the folder `kind`, in the order in which they are tried."""
    folder = import_module(f"{__name__}.{kind}")
    modules = [import_module(f"{folder.__name__}.{module.name}") for module in iter_modules(folder.__path__)]
    found = {value.name: value for module in modules for value in vars(module).values() if isinstance(value, Format)}
    return sorted(found.values(), key=lambda layout: (layout.order, layout.name))
