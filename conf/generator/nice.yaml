_target_: cfx.generators.NICE
reward: sparsity  # or proximity
neighbours: 10    # walks when k is null or costs are set
