defaults: [basic, _self_]
outliers: {_target_: cfx.metrics.outliers, _partial_: true}
overshoot: {_target_: cfx.metrics.overshoot, _partial_: true}
