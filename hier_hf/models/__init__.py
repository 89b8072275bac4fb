"""Everything that ships inside a saved model. It needs torch and transformers alone; see `common/saving.py`."""
