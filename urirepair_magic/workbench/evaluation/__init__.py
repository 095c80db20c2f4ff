"""An evaluation: each case is tried in each arm, several times, and the verdicts are counted.

`design` checks the cases and the arms. `running` goes through the trials, and takes from `kept` those that nothing has
changed. `trial` makes one, in a scratch workspace and with recordings of its own, and judges it by `matching` or by the
person's check. `real_folder` finds the trials that a person's code has kept from being apart. `report` is what comes
back, with its intervals and comparisons from `statistics`.
"""
