# The BayCon thesis's Tables 3.2 and 3.3.
defaults:
  - override /metrics: closeness
k: null
split_seed: 0
round_values: false
queries: {pick: thesis, together: false}
budget: {seconds: 900}
hydra:
  sweeper:
    params:
      dataset: diabetes,kc2,biodeg,bike,house_sales,tecator
      model: rf,svm
      seed: 0,1,2
      generator: baycon,moc
