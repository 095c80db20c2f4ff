"""Language models.

`model.open_model` picks `ollama` or `hosted` (litellm) by a model's name. Each of those sends one request, and `base`
does the rest: it retries, and explains errors. Planners use a `Model` directly. A route has what is in `steps`, and
goes through an `asker`, which replays or records each answer. A `batch` asks about many rows at once.
"""
