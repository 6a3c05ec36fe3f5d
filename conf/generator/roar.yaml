_target_: cfx.generators.ROAR
delta: 0.1         # the most that each weight may shift
cost_weight: 0.1   # λ, which is halved until a row is valid
standardise: true  # false: delta and the distance are in the table's own units
samples: 2000      # for the local linear fit
steps: 400
