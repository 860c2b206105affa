"""Pure: from a frozen view of an instance, and its user data, to a Node manifest."""
