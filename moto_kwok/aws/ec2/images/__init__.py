"""Public images, made on demand with stable ids."""
