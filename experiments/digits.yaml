# Turn handwritten digits into an 8. Each run draws them in pictures.png.
defaults:
  - override /dataset: digits
  - override /model: svm
k: 1
queries: {n: 8}
arms:
  - generator=frontier generator.robustness=0,1
  - generator=baycon generator.decay=0.5,1  # at 1 it changes many pixels as readily as few
  - generator=glt,nice
