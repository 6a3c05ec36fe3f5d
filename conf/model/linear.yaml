_target_: cfx.models.Linear
penalty: 1.0
max_rows: 50000
