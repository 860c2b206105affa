"""Dump moto's objects as records in AWS's terms, and rebuild them. A module per family of resources."""
