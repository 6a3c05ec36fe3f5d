_target_: cfx.generators.GrowingSpheres
radius: 0.1    # of the first ball, and the width of each shell, in training ranges
samples: 2000  # in each
sparse: true   # undo the smallest changes afterwards
