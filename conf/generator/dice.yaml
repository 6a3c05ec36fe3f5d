_target_: cfx.generators.DiCE
method: random
max_calls: 1000
