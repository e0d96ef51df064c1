"""Marks controllers against a spec of cases and limits.

`marking` starts a `worker` process for each submission. The worker starts the submission afresh
for each run, through `law_run` or `node_run`, and sends back a mark for each case.
"""
