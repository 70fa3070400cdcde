OFFSETS = {"a": 1, "b": 0}
