_target_: cfx.generators.Exhaustive
max_rows: 1000000  # larger spaces are refused
