"""Embedders, keyword terms, vectors and the search over them. Knows memories only by id."""
