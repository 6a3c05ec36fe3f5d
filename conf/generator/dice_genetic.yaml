_target_: cfx.generators.DiCE
method: genetic
max_calls: 1000
