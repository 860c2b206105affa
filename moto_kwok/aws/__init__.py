"""The AWS side, and the only importer of moto."""
