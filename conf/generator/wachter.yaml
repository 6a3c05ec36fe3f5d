_target_: cfx.generators.Wachter
aim: 0.05      # past the target, in log-odds or standard deviations of the outcome
rate: 0.1      # Adam's, in median absolute deviations
steps: 50      # for each λ
doublings: 30  # of λ, at most
