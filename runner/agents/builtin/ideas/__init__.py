"""The built-in agent's stock of ideas, with a module for each subject. `stages` decides which of them comes next."""
