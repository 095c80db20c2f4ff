"""Turn a goal into a checked flow of URI steps, run it under policy, and repair it."""
