"""Dead letters, for an operator: listed, corrected in a file, and sent again."""
