"""Reports of how tasks went, and the scores that they give to memories."""
