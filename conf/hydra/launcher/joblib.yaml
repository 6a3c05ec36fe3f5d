_target_: cfx.studies.launchers.on_processes
_partial_: true
n_jobs: -1  # -1: one worker for each core
