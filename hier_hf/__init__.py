"""Hierarchical text models, native to Hugging Face.

Importing the package registers its models with the Auto classes and `pipeline`. `__init__.pyi` lists the public names.
"""

from importlib import metadata

import lazy_loader

from .models.registration import register_with_transformers
from .pretrained import pretrained as pretrained  # From here on, the name means the function, and not the folder.

__version__ = metadata.version("hier-hf")
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_with_transformers()
