"""Everything that ships inside a saved model. It needs torch and transformers alone; see `common/remote_code.py`."""
