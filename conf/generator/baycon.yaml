# help(cfx.generators.BayCon) explains each setting.
_target_: cfx.generators.BayCon
surrogate: rf      # or gp
guide: objective   # or score

# Switches for the ablation
neighbourhoods: true
bayesian: true
last_pass: true
outlier_filter: true

# Sampling
first_sample: 50
first_rows: null
neighbour_sample: 800
random_sample: 400
centres: 20
spread: 0.25
decay: 0.5
widening: 1.05
bins: 100
near_best: 0.9

# Rounds
scored_per_round: 20
max_rounds: 100
patience: 10
enough_valid: 100
xi: 0.01

# Surrogates
surrogate_rows: 256
trees: 16
tree_features: 0.33
gp_noise: 0.05
fit_kernel: false
