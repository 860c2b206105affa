"""EC2: instances, the one launch path, fleets and what surrounds them."""
