_target_: cfx.studies.launchers.on_dask
_partial_: true
address: ???  # the scheduler, such as tcp://host:8786
