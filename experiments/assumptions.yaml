# What cfx's assumptions cost: in coverage, in robust answers, and in validity after a refit.
defaults:
  - override /metrics: all
metrics: {data_fidelity: null}
k: 1
queries: {n: 100}
hydra:
  sweeper:
    params:
      dataset: german,adult,diabetes
      model: rf,gb
      seed: 0,1,2
      constraints.sensible: false,null
