"""What a deployment keeps in its state topic, and how that is written and read."""
