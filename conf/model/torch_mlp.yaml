_target_: cfx.models.TorchMLP
hidden: [64, 32]
epochs: 30
batch_size: 128
learning_rate: 0.003
max_rows: 50000
also: []  # challengers that must accept each answer too: files, URIs, or names such as gb
