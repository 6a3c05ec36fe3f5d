# Every generator on every dataset. The model is a network, which the gradient methods need.
# The exhaustive search refuses spaces of this size, and ROAR a regression.
defaults:
  - override /model: mlp
  - override /metrics: closeness
k: 1
arms:
  - generator=frontier generator.robustness=0,0.5 generator.ask_exact=false
  - generator=baycon,glt,moc,nice,nearest,wachter,growing_spheres,face,roar,dice,dice_genetic,dice_kdtree
budget: {seconds: 5}
hydra:
  sweeper:
    params:
      dataset: german,adult,diabetes,kc2,biodeg,bike,house_sales,tecator,breast_cancer,wine,digits,diabetes_progression
      seed: 0,1,2
