_target_: cfx.datasets.load
name: digits
