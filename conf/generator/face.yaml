_target_: cfx.generators.FACE
neighbours: 10    # of each row, in the graph
confidence: 0.75  # the least probability of an answer
density: 0.05     # the share of rows, in the thinnest places, that are no answers
max_rows: 3000    # a larger table is sampled
