# Random search, plus neighbourhoods, plus Bayesian optimisation, plus the model's score as its
# guide. Each has the same budget of model rows, nearly all of it for rounds, where they differ.
defaults:
  - override /generator: baycon
  - override /metrics: basic
generator: {first_rows: 15, scored_per_round: 15, patience: null, last_pass: false}
k: 1
arms:
  - generator.neighbourhoods=false generator.bayesian=false
  - generator.neighbourhoods=true generator.bayesian=false
  - generator.neighbourhoods=true generator.bayesian=true generator.guide=objective,score
hydra:
  sweeper:
    params:
      dataset: german,adult,diabetes,biodeg,digits
      seed: 0,1,2
      budget.rows: 50,200,1000
