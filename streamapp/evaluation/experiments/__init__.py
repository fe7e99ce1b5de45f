"""Section 6 of the paper, and ablations of the default model, on one shared pass of reasoning."""
