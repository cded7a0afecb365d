"""Side-by-side measurements of foldin and its peers."""
