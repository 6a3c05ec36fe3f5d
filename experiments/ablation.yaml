# Random search, plus neighbourhoods, plus Bayesian optimisation. Each has the same budget of
# model rows, nearly all of it for rounds, where the three differ.
defaults:
  - override /generator: baycon
  - override /metrics: closeness
generator: {first_sample: 2, patience: null, last_pass: false}
budget: {rows: 1000}
arms:
  - generator.neighbourhoods=false generator.bayesian=false
  - generator.neighbourhoods=true generator.bayesian=false,true
hydra:
  sweeper:
    params:
      dataset: german,adult,diabetes,biodeg,bike,tecator
      seed: 0,1,2
