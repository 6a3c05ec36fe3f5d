defaults: [basic, _self_]
augmentation: {_target_: cfx.metrics.augmentation, _partial_: true}
