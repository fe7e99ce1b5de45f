"""What is usual for an entity at a time of day."""
