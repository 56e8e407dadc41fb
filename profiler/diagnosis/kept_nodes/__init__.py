"""Why each node stays.

`state` carries what the log said from period to period. `verdicts` weighs that with the removals
and with what `from_objects` works out, `wording` puts a verdict into words, and `answers` makes the
report's rows, which `summary` adds up by what to fix.
"""
