"""The folder that people and outside agents drop files in, and how a file becomes a proposal or a nudge."""
