# Whether Frontier's answers hold: after a refit, and when the person does more than they are told.
defaults:
  - override /metrics: all
metrics: {data_fidelity: null}
k: 3
queries: {n: 20}
hydra:
  sweeper:
    params:
      dataset: german,adult,diabetes,kc2,biodeg
      model: rf,gb
      seed: 0,1,2
      generator.robustness: 0,0.5
