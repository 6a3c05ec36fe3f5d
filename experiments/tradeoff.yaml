# Fidelity and validity after retraining against features changed, along Frontier's dial.
defaults:
  - override /metrics: all
round_values: false
constraints: {sensible: false}  # or Frontier alone would leave personal columns as they are
queries: {n: 20}
arms:
  - generator=frontier generator.robustness=0,0.1,0.25,0.5,0.75,1
  - generator=baycon,glt,moc,nice,nearest,dice,dice_genetic,dice_kdtree
hydra:
  sweeper:
    params:
      dataset: german,adult
      seed: 0,1,2
