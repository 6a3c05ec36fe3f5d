# GLT's Table 7: fidelity and time for each block length.
defaults:
  - override /generator: glt
k: 10
split_seed: 0
queries: {n: 5, together: false}
hydra:
  sweeper:
    params:
      seed: range(10)
      generator.l: 3,4,5,6,7,8,9
