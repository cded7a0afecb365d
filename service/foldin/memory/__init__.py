"""The database's contents in memory, and what is derived from them."""
