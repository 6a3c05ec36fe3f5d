# Every generator on every dataset. The exhaustive search refuses spaces of this size.
round_values: false
arms:
  - generator=frontier generator.robustness=0,0.5 generator.ask_exact=false
  - generator=baycon,glt,moc,nice,nearest,dice,dice_genetic,dice_kdtree
budget: {seconds: 20}
hydra:
  sweeper:
    params:
      dataset: german,adult,diabetes,kc2,biodeg,bike,house_sales,tecator,breast_cancer,wine,digits,diabetes_progression
      seed: 0,1,2
