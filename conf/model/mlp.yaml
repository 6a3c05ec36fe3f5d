_target_: cfx.models.MLP
hidden: [100]
max_iter: 300
max_rows: 50000
also: []  # challengers that must accept each answer too: files, URIs, or names such as gb
