_target_: cfx.datasets.load
name: kc2
