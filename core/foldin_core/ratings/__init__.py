"""Predicting ratings: the factor model with its four trainers, and UserCF and ItemCF."""
