"""HTTP: the routes, their schemas and the pages."""
