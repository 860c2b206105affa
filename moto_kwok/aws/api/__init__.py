"""The way in for AWS requests, and the few services that keep no state of their own."""
