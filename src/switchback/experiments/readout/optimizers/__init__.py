"""The built-in optimizers. They are declared exactly as a user's are."""
