defaults:
  - _self_
  - constraints: none  # before dataset, or constraints=actionable could not refer to it
  - dataset: german
  - model: rf
  - generator: frontier
  - metrics: default
  - experiment: null

k: 5                # counterfactuals a query; null for all that are found
seed: 0
split_seed: null    # fixes the split and the model, so that `seed` only redraws queries and searches
target: null        # a class, [low, high], or a mapping such as {higher_by: 10%}
round_values: null  # null: only for generators that make up unround numbers
ranges: null        # null: only Frontier and Exact find how far each changed number may go on
labels: null        # a YAML file of names and units for features, levels and classes
refit: null         # for generator.holds: your function of X, y and a seed, as module.name

queries:
  n: null           # null: 10 held-out rows, or every row of `path`
  path: null
  id: null          # the ID column of `path`, if the training table lacks it
  sheet: null
  decimal: null     # point or comma
  encoding: null    # null: that of dataset.encoding
  pick: held_out    # or training, or thesis: the protocol of the BayCon thesis
  test_share: 0.2
  together: true    # false: one query at a time, for timing
  chunk: 1000       # a longer `path` goes to `out` in chunks of this size, and can be resumed

training:           # to study scarce data: keep only some of the training rows
  rows: null
  target_share: null  # the share of them in the target class

budget:             # for each query
  rows: null
  seconds: 60

out: null           # also write the counterfactuals here: .csv, .tsv, .xlsx, .parquet or .json
report: null        # also write report.html here
letters: null       # also write a letter for each query, in this folder
letter_template: null  # your own Jinja file for them
keep_columns: []    # further columns of the queries for the report and the store, or all
resume: false
n_jobs: 1           # processes for one batch: a number, -1 for all cores, or a Dask address
objective: null     # the metric, or a list of them, that a job returns to a sweeper such as Optuna

reasons:            # why each query is declined, in the report and the letters
  out: null         # also write them here, as a table
  n: 4              # 0: none
  reference: near_pass  # or all: the training rows that a query is compared with

command: explain    # set by `cfx audit` and `cfx recheck`
audit:
  by: []            # protected columns: they make the groups, and no advice changes them
  bands: null       # where a number's bands start, such as {age: [25, 60]}; null: its quartiles
  actions: 4
  sample: 500       # declined rows that get a search of their own; null for all
  rows: false       # true: the report also lists each row's reasons
recheck:
  sent: null        # a saved result, or a table that out= wrote
  by: []            # columns to count by
  bands: null
  new: null         # also write the new advice here, as out= would

tracking:
  uri: null         # an MLflow server; null: MLFLOW_TRACKING_URI, or else the folder below
  folder: mlruns
  experiment: null  # null: the study's name, a name for the sweep, or "cfx"
  rows: true        # false: log scores only, and no query or answer

arms: null          # in a study: lines of overrides, each crossed with hydra.sweeper.params
