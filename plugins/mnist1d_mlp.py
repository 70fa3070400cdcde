"""Train a small network on MNIST-1D (Greydanus and Kobak, 2024). Needs `pip install torch mnist1d`.

An ordinary training script: run it by hand with `python mnist1d_mlp.py --optimizer adamw --lr 0.003`, or name `run`
in a registration. It keeps the weights that are best on validation, and scores those on test.
"""

import argparse
import math

import torch
from mnist1d.data import get_dataset_args, make_dataset
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from switchback.optimizer import Angle, Straight, Traverse

TRAIN, HELD_OUT = 8000, 2000  # examples; validation and test get HELD_OUT each
BATCH = 100
GRADIENTS = 2000  # every method's budget; angle spends two on a step
SCORE_EVERY = 50  # gradients
BUILT_IN = {"straight": Straight, "traverse": Traverse, "angle": Angle}


def load_data():
    """The same examples whatever the seed: the authors' generator has a seed of its own."""
    options = get_dataset_args()
    options.num_samples, options.train_split = TRAIN + 2 * HELD_OUT, 1
    data, sizes = make_dataset(options), [TRAIN, HELD_OUT, HELD_OUT]
    inputs, labels = torch.tensor(data["x"], dtype=torch.float32), torch.tensor(data["y"])
    return zip(inputs.split(sizes), labels.split(sizes), strict=True)


def torch_stepper(model, name, lr):
    """Muon takes the hidden layers' matrices, and leaves the rest to AdamW at the same rate."""
    hidden = [model[0].weight, model[2].weight] if name == "muon" else []
    others = [parameter for parameter in model.parameters() if all(parameter is not each for each in hidden)]
    optimizers = [torch.optim.AdamW(others, lr=lr, weight_decay=0.01)]
    if hidden:
        optimizers.append(torch.optim.Muon(hidden, lr=lr, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"))

    def step(backward):
        backward()
        for optimizer in optimizers:
            optimizer.step()

    return step


def built_in_stepper(model, name, seed, **settings):
    """Switchback's optimizers see the weights as one float64 vector, and ask for the gradient at any point."""
    weights = parameters_to_vector(model.parameters()).detach().double().numpy()
    optimizer = BUILT_IN[name](weights.size, seed, **settings)

    def step(backward):
        nonlocal weights

        def objective(point):
            vector_to_parameters(torch.from_numpy(point).float(), model.parameters())
            loss = backward()
            return loss, parameters_to_vector(each.grad for each in model.parameters()).numpy()

        weights = optimizer.advance(weights, objective)
        vector_to_parameters(torch.from_numpy(weights).float(), model.parameters())

    return step


@torch.no_grad()
def score(model, inputs, labels):
    logits = model(inputs)
    return cross_entropy(logits, labels).item(), (logits.argmax(1) == labels).sum().item() / len(labels)


def run(settings, seed):
    (inputs, labels), valid, test = load_data()
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(40, 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU(), nn.Linear(100, 10))
    settings = {name: value for name, value in settings.items() if value is not None}
    name = settings.pop("optimizer")
    step = (
        built_in_stepper(model, name, seed, **settings) if name in BUILT_IN else torch_stepper(model, name, **settings)
    )
    used, trace, best = 0, [], {"val_acc": -math.inf}

    def backward():
        nonlocal used
        used += 1
        model.zero_grad()
        loss = cross_entropy(model(inputs[batch]), labels[batch])
        loss.backward()
        return loss.item()

    while used < GRADIENTS:
        batch = torch.randint(TRAIN, (BATCH,))
        step(backward)
        if used >= SCORE_EVERY * (len(trace) + 1):
            loss, accuracy = score(model, *valid)
            trace.append({"step": used, "val_loss": loss, "val_acc": accuracy})
            if not math.isfinite(loss):
                return {"val_acc": math.nan, "trace": trace}  # it diverged
            if accuracy > best["val_acc"]:
                best = {"val_acc": accuracy, "val_loss": loss, "test_acc": score(model, *test)[1]}
    return best | {"trace": trace}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--optimizer", choices=["adamw", "muon", *BUILT_IN], required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--leg", type=int)
    for option in ("--lr", "--stride", "--grade", "--h"):
        parser.add_argument(option, type=float)
    given = vars(parser.parse_args())
    seed = given.pop("seed")
    print({name: value for name, value in run(given, seed).items() if name != "trace"})
