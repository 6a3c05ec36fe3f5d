_target_: cfx.datasets.load
name: diabetes_progression
