"""A document's bytes as pages that a model can read: text where there is text, and else a picture."""
