"""The model families, one module each. They see arrays only, and `registry.py` lists them."""
