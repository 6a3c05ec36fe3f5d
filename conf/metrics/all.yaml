defaults: [default, _self_]
retrain_validity: {_target_: cfx.metrics.RetrainValidity, resamples: 5}
