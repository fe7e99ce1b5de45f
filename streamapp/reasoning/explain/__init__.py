"""Says why an entailment or a clash holds, and where an answer may be incomplete."""
