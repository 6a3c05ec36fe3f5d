defaults: [basic, _self_]
data_fidelity: {_target_: cfx.metrics.data_fidelity, _partial_: true}
