defaults: [basic, _self_]
outliers: {_target_: cfx.metrics.outliers, _partial_: true}
overshoot: {_target_: cfx.metrics.overshoot, _partial_: true}
redundancy: {_target_: cfx.metrics.redundancy, _partial_: true}
ynn: {_target_: cfx.metrics.ynn, _partial_: true}
