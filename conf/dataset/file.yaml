_target_: cfx.datasets.from_file
path: ???        # CSV, TSV, Excel or Parquet
outcome: null    # the column that the model predicts; optional with model=saved
# Corrections to what cfx understood:
task: null       # classification or regression
id: null         # the ID column; false for none
numeric: []
categorical: []
ignore: []       # carried through and never changed
decimal: null    # point or comma
sheet: null
encoding: null   # null: UTF-8, UTF-16 or Windows-1252
