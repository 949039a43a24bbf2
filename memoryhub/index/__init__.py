"""The search index: embedders, keyword terms, vectors, and the SQL that ranks. It knows memories only by id."""
