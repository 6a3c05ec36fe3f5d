# The rules that conf/actionable/ declares for the chosen dataset.
defaults:
  - none
  - /actionable@_here_: ${dataset}
