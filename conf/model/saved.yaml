_target_: cfx.models.Saved
path: ???    # a joblib, pickle, skops, ONNX, Keras or PyTorch file, or an MLflow model's URI or folder
trusted: []  # further types that a skops file may hold
also: []  # challengers that must accept each answer too: files, URIs, or names such as gb
