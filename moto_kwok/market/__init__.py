"""Pure: pools, prices, capacity, allocation strategies, token buckets and faults."""
