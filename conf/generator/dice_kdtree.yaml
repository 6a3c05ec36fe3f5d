_target_: cfx.generators.DiCE
method: kdtree
max_calls: 1000
