"""Search, the retrieval log, outcomes and scores."""
