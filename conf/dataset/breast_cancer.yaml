_target_: cfx.datasets.load
name: breast_cancer
