"""What every service stands on: tenants, scopes, transactions, requests and events. It knows no service."""
