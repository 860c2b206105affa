"""`moto-kwok run`: play one workload and timeline against several variants, and report on each."""
