"""Reading files, joining in time and splitting."""
