"""Tells people of episodes, shifts and forecast warnings."""
