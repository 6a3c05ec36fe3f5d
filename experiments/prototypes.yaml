# What GLT's paper leaves open: the choice of prototypes, and the encoding.
defaults:
  - override /generator: glt
  - override /metrics: fidelity
generator: {allow_copies: true}
queries: {n: 20}
arms:
  - dataset=adult generator.l=4
  - dataset=german generator.l=5
hydra:
  sweeper:
    params:
      seed: 0,1,2
      generator.prototypes: confident_central,confident_near,random,nearest,cosine,kmeans
      generator.unit_length: false,true
