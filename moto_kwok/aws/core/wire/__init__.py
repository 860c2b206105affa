"""Faster stand-ins for moto's request parser and XML serialiser, with the same results."""
