"""Speed and memory, measured against stock moto in the same run: `python -m benchmarks`."""
