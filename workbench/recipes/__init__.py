"""Internal. The recipe model, prompt assembly, lint and the bundled recipes."""
