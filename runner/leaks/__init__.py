"""Finding leaks, and deciding which columns agents and models may see."""
