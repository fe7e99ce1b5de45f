"""The paper's drift detection: fading estimates of each entailment, their changes, and episodes."""
