_target_: cfx.models.SVM
C: [0.1, 1, 10, 100]
gamma: [scale, 0.01, 0.1, 1]
tuning_rows: 2000
max_rows: 10000
also: []  # challengers that must accept each answer too: files, URIs, or names such as gb
