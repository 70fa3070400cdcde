"""A stand-in for your training code: least squares on made-up data, by gradient descent with or without momentum."""

import argparse
import json
import random
from pathlib import Path

SCALES = [1, 0.5, 0.2, 0.1, 0.05]  # of the inputs; the small ones are slow to learn


def examples(rng, count):
    inputs = [[rng.gauss(0, scale) for scale in SCALES] for _ in range(count)]
    return [(x, 5 * sum(x) + rng.gauss(0, 0.1)) for x in inputs]


def errors(weights, data):
    return [sum(w * value for w, value in zip(weights, x, strict=True)) - y for x, y in data]


def loss(weights, data):
    return sum(error * error for error in errors(weights, data)) / len(data)


def run(settings, seed):
    """Switchback calls this once for each cell and seed."""
    rng = random.Random(seed)
    train, valid, test = (examples(rng, 100) for _ in range(3))
    decay = {"sgd": 0, "momentum": 0.9}[settings["optimizer"]]
    weights = velocity = [0.0] * len(SCALES)
    trace = []
    for _ in range(60):
        pairs = list(zip(errors(weights, train), train, strict=True))
        gradient = [2 * sum(error * x[i] for error, (x, _) in pairs) / len(train) for i in range(len(SCALES))]
        velocity = [decay * v + g for v, g in zip(velocity, gradient, strict=True)]
        weights = [w - settings["lr"] * v for w, v in zip(weights, velocity, strict=True)]
        trace.append(loss(weights, valid))
    return {"val_loss": trace[-1], "test_loss": loss(weights, test), "trace": trace}


if __name__ == "__main__":  # the same, as a command
    parser = argparse.ArgumentParser()
    parser.add_argument("--optimizer")
    parser.add_argument("--lr", type=float)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--out")
    arguments = parser.parse_args()
    Path(arguments.out).write_text(json.dumps(run(vars(arguments), arguments.seed)))
