# Nothing here fits a model. Coverage is always measured.
scores: {_target_: cfx.metrics.scores, _partial_: true}
distances: {_target_: cfx.metrics.distances, _partial_: true}
effort: {_target_: cfx.metrics.effort, _partial_: true}
diversity: {_target_: cfx.metrics.diversity, _partial_: true}
copies: {_target_: cfx.metrics.copies, _partial_: true}
