"""A module or a folder for each kind of record, with its file layouts. A `Format` is registered by being there."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from ..io.reading import Format


@cache
def formats_of(kind: str) -> list[Format]:
    """The layouts of the records of `kind`, in the order in which they are tried."""
    top = import_module(f"{__name__}.{kind}")
    modules = [
        top,
        *(import_module(f"{top.__name__}.{one.name}") for one in iter_modules(getattr(top, "__path__", []))),
    ]
    found = {value.name: value for module in modules for value in vars(module).values() if isinstance(value, Format)}
    return sorted(found.values(), key=lambda layout: (layout.order, layout.name))
