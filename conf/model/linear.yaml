_target_: cfx.models.Linear
penalty: 1.0
max_rows: 50000
also: []  # challengers that must accept each answer too: files, URIs, or names such as gb
