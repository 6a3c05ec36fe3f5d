_target_: cfx.generators.Exact
