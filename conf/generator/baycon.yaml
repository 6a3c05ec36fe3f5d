_target_: cfx.generators.BayCon
surrogate: rf         # or gp

# Switches for the ablation
neighbourhoods: true  # false: uniform sampling only
bayesian: true        # false: score random candidates, with no surrogate
last_pass: true       # score the neighbours that were never scored
outlier_filter: true

# Sampling
first_sample: 50      # rows in the first neighbourhood, for each feature that can change
neighbour_sample: 800 # candidates a round around the best rows
random_sample: 400    # uniform candidates a round
centres: 20           # how many of the best rows are sampled around
spread: 0.25          # the truncated normal's deviation, as a share of the ball's width
decay: 0.5            # changing n + 1 features is this much as likely as n
bins: 100
near_best: 0.9        # drop candidates whose S_x·S_f is under this share of the best F

# Rounds
scored_per_round: 20
max_rounds: 100
patience: 10          # rounds without gain once there is an answer; null: no early stop
xi: 0.01

# Surrogates
surrogate_rows: 256   # a third each of the best, the latest and any scored rows
trees: 16
tree_features: 0.33
gp_noise: 0.05
