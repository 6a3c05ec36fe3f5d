# BayCon's time, quality and surrogate error, by surrogate and by the rows that it learns from.
defaults:
  - override /generator: baycon
  - override /metrics: closeness
queries: {n: 8, together: false}  # 24 a task: the 66 pairs of methods need 12 for any p under 0.05
budget: {seconds: null}
arms:
  - generator.surrogate=rf
  - generator.surrogate=gp generator.fit_kernel=false,true
hydra:
  sweeper:
    params:
      dataset: german,diabetes,bike
      seed: 0,1,2
      generator.surrogate_rows: 64,256,512,null  # null: all
