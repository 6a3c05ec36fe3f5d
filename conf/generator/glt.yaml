_target_: cfx.generators.GLT
l: 5                           # features in a block
prototypes: confident_central  # or confident_near, random, nearest
