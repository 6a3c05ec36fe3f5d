_target_: cfx.models.Boosting
max_iter: 100
learning_rate: 0.1
max_rows: 50000
also: []  # challengers that must accept each answer too: files, URIs, or names such as gb
