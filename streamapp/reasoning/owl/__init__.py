"""Reads OWL from RDF: files to triples, and triples to axioms and facts."""
