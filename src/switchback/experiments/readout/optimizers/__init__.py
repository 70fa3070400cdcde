"""The built-in optimizers, one a file. They are declared and loaded exactly as a user's are."""
