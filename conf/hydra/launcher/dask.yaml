_target_: hydra_plugins.cfx_plugins.dask_launcher.DaskLauncher
address: ???         # the scheduler, such as tcp://host:8786
worker_timeout: 60   # seconds to wait for a first worker; null waits for ever
