# Another name for Hydra's own launcher.
defaults: [basic]
