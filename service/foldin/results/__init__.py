"""What the lists earn: their ids, counting them, crediting them with feedback, and comparing variants."""
