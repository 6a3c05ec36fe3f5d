"""Many runs: sweeps, `compare` and the benchmark."""
