# Each generator's distance from the proved optimum, with no cap on the changes.
# Outliers count as answers here, since the exact search does not filter them.
defaults:
  - override /metrics: basic
round_values: false
k: 1
arms:
  - generator=frontier generator.robustness=0 generator.plausible=false generator.ask_exact=false
  - generator=baycon generator.outlier_filter=false
  - generator=exact,glt,moc,nice,nearest,dice
hydra:
  sweeper:
    params:
      dataset: german,adult,diabetes,bike
      seed: 0,1,2
