# The share of refits that answers are asked to survive, against the share that they state
# (stated_holds), and the share of fresh refits that they do survive (retrain_validity).
defaults:
  - override /metrics: all
  - override /model: gb
metrics: {data_fidelity: null, retrain_validity: {resamples: 10}}
constraints: {sensible: false}
k: 1
queries: {n: 40}
hydra:
  sweeper:
    params:
      dataset: german,adult,diabetes,kc2,biodeg
      seed: 0,1,2
      generator.holds: null,0.8,0.95
