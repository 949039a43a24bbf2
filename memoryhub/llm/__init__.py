"""The one client for outside models, which speaks OpenAI's API. It knows nothing of spaces or evaluators."""
