"""Getting a flow from a planner.

A loop gives `asking` a `request`. That replays what is `recorded`, or else calls one of the `planners`: a pack's code
(`plan`), or a model that writes the `whole` flow from `prompts`. `disclosure` first masks what a model may not see,
`offer` picks its routes, `flow_schema` holds it to them, `replies` finds the flow in its answer, and `retelling` puts
that in words.
"""
