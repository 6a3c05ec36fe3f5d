_target_: cfx.models.MLP
hidden: [100]
max_iter: 300
max_rows: 50000
