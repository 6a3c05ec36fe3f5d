_target_: cfx.generators.Nearest
