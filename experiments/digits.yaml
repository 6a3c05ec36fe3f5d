# Turn handwritten digits into an 8. Each run draws them in pictures.png.
defaults:
  - override /dataset: digits
  - override /model: svm
k: 1
queries: {n: 8}
arms:
  - generator=frontier generator.robustness=0,1
  - generator=baycon generator.widening=1,1.05 generator.guide=objective,score
  - generator=glt,nice
hydra:
  sweeper:
    params:
      seed: 0,1,2
