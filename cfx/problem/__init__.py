"""What is asked: the table, the model, the target and the constraints."""
