# GLT's Tables 4 (the judges' weights), 5 (one query, k from 5 to 10) and 6 (five queries, k=10).
defaults:
  - override /metrics: fidelity
split_seed: 0
round_values: false
arms:
  - dataset=adult generator=glt generator.l=4 generator.allow_copies=true queries.n=1 k=5,6,7,8,9,10
  - dataset=german generator=glt generator.l=5 generator.allow_copies=true queries.n=1 k=5,6,7,8,9,10
  - dataset=adult generator=glt generator.l=4 generator.allow_copies=true queries.n=5 k=10
  - dataset=german generator=glt generator.l=5 generator.allow_copies=true queries.n=5 k=10
  - dataset=adult,german generator=dice,dice_genetic,dice_kdtree queries.n=1 k=5,6,7,8,9,10
  # In the authors' scripts, DiCE explains a forest of its own that sees no numbers.
  - dataset=adult,german generator=dice,dice_genetic,dice_kdtree queries.n=5 k=10 model=rf,rf_categories
hydra:
  sweeper:
    params:
      seed: range(10)
