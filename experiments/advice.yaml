# Whether Frontier's answers hold: after a refit, and when the person does more than they are told.
defaults:
  - override /metrics: all
metrics: {data_fidelity: null}
k: 3
queries: {n: 20}
arms:
  - generator.robustness=0
  - generator.robustness=0.5 constraints.sensible=true  # as by default, which a comparison would lift
hydra:
  sweeper:
    params:
      dataset: german,adult,diabetes,kc2,biodeg
      model: rf,gb
      seed: 0,1,2
