"""All SQL. Functions here work inside the `Transaction` that they are given."""
