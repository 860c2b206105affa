"""Every patch of moto and every private name of moto's, each with its reason."""
