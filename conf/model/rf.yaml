_target_: cfx.models.Forest
n_estimators: 100
max_depth: null
max_rows: 50000
also: []  # challengers that must accept each answer too: files, URIs, or names such as gb
