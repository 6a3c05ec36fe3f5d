_target_: cfx.studies.launchers.serial
_partial_: true
