# Counterfactuals as training data for the rarer class, with Frontier at its default robustness.
# The model and the generator get only the
# scarce training rows, and the judges are measured on held-out ones.
defaults:
  - override /metrics: augmentation
queries: {pick: training, n: 15}
k: 5
arms:
  - dataset=german target=bad
  - dataset=adult
  - dataset=diabetes target=tested_positive
training: {rows: 200}
hydra:
  sweeper:
    params:
      seed: 0,1,2
      training.target_share: null,0.1  # a small sample as it comes, and an imbalanced one
      generator: frontier,baycon,glt,moc,nice,nearest,dice,dice_genetic,dice_kdtree
