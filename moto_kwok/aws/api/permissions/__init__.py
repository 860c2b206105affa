"""`enforce_iam`: hold a caller that has assumed a role to that role's policies."""
