"""The HTTP server of `hier-hf serve`."""
