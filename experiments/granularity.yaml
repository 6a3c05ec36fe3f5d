# GLT's Table 7, and what else the block length changes, with copies allowed and passed over.
defaults:
  - override /generator: glt
  - override /metrics: fidelity
k: 10
split_seed: 0
queries: {n: 5, together: false}
hydra:
  sweeper:
    params:
      seed: range(10)
      generator.l: 3,4,5,6,7,8,9
      generator.allow_copies: true,false
