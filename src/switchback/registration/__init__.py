"""From a registration written by a person to a frozen lock."""
