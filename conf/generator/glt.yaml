_target_: cfx.generators.GLT
l: 5                           # features in a block
prototypes: confident_central  # or confident_near, random, nearest, cosine, kmeans
unit_length: false             # true: encode as the authors' later program does
allow_copies: false            # true: an answer may be another person's whole record
