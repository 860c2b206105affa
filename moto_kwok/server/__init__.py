"""`moto-kwok serve`: moto's server with the plugin, and our routes under /moto-kwok/."""
