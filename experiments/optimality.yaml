# Each generator's distance from the exact optimum, among rows with at most two changes.
# Outliers count as answers here, since the exhaustive search does not filter them.
defaults:
  - override /metrics: basic
round_values: false
constraints: {max_changes: 2}
arms:
  - generator=frontier generator.plausible=false
  - generator=baycon generator.outlier_filter=false
  - generator=exhaustive,glt,moc,nice,nearest,dice
budget: {seconds: null}
hydra:
  sweeper:
    params:
      dataset: german,adult,diabetes,bike
      seed: 0,1,2
