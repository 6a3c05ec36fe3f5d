_target_: cfx.datasets.from_file
path: ???        # CSV or TSV (also .gz), Excel or Parquet
outcome: null    # the column that the model predicts; optional with model=saved
# Corrections to what cfx understood:
task: null       # classification or regression
id: null         # the ID column; false for none
numeric: []
categorical: []  # each spelling is a level, as it is written
ignore: []       # carried through and never changed
any_case: []     # columns in which letter case means nothing
blanks: []       # texts that mean a blank, such as NA
zeros: []        # texts that mean 0, such as a dash
percent: null    # points (12% is 12) or fraction (0.12)
decimal: null    # point or comma
sheet: null
encoding: null   # null: UTF-8, or what a byte-order mark says
