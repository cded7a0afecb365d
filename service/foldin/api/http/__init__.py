"""How a request reaches its route."""
