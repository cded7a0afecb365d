"""Answers from memory: lists, similar items and users, predictions and item search."""
