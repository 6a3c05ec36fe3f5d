_target_: cfx.runs.launchers.serial
_partial_: true
