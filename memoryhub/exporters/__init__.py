"""Exporting memories and the retrieval log. The lossless format is in `native_format/`."""
