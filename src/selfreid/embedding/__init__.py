"""From crops to embeddings: describe, project, centre and normalise; and their distances."""
