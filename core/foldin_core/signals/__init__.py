"""The kinds of evidence that a list is ranked by, each with its fitting."""
