# Hydra's grid sweep, with arms, every job checked first, and no stop at a failure.
_target_: hydra_plugins.cfx_plugins.study_sweeper.StudySweeper
max_batch_size: null
params: null
