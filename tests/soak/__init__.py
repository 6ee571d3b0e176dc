"""Real `tam` processes under random kills, checked against what each was told."""
