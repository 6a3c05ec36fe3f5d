_target_: cfx.generators.Frontier
robustness: 0.5  # from 0, the closest answers, to 1, answers that other models accept too
plausible: true  # only rows that are not outliers, and that keep the data's relations
effort: 1        # multiplies the rows tried in each round, and adds rounds
ask_exact: true  # before giving up on a readable model, ask the exact search
holds: null      # such as 0.95: the share of refits of the model that answers are to survive
