_target_: cfx.generators.MOC
population: 20
generations: 175
crossover: 0.5
mutation: 0.2
reset: 0.2
