"""The final model, its predictions and their reasons."""
