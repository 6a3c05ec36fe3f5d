# BayCon's quality, time and model rows by surrogate.
defaults:
  - override /generator: baycon
  - override /metrics: closeness
queries: {together: false}
hydra:
  sweeper:
    params:
      dataset: german,adult,diabetes,kc2,biodeg,bike,house_sales,tecator
      seed: 0,1,2
      generator.surrogate: rf,gp
