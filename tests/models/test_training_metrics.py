import math

import pytest
import torch
from torch.nn.functional import one_hot

from gtsops.models import Augmentation, DGCNNClassifier, GTSClassifier, Recipe, Stage
from gtsops.models.training.metrics import Tally
from gtsops.models.training.recipes import named_recipe


def summary(task, predicted, labels):
    tally = Tally.empty(3)
    tally.add(one_hot(torch.tensor(predicted), 3).float(), torch.tensor(labels))
    return tally.summarise(task, "abc", [])


def test_class_mean_accuracy_weighs_the_classes_present_equally():
    result = summary("classify", [0, 0, 0, 0, 1], [0, 0, 0, 1, 1])
    assert result.scores == {"accuracy": 0.8, "class_mean_accuracy": 0.75}
    assert result.per_class == {"a": 1, "b": 0.5}
    assert result.loss == pytest.approx(math.log(math.e + 2) - 0.8)


def test_scenes_skip_unlabelled_points_and_give_the_majority_score():
    result = summary("scenes", [0, 0, 1, 1, 2], [0, 0, 0, 1, -1])
    always_majority = summary("scenes", [0] * 5, [0, 0, 0, 1, -1]).scores
    assert result.count == 4
    assert result.scores["miou"] == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert result.scores["majority_miou"] == always_majority["miou"] == 0.375
    assert result.scores["majority_accuracy"] == always_majority["accuracy"] == 0.75


def test_parts_are_chosen_and_scored_within_the_category():
    tally = Tally.empty(5)
    other_category = torch.tensor([0, 0, 0, 9.0, 9])
    tally.add_shape(torch.eye(5)[[0, 0, 1]] + other_category, torch.tensor([0, 1, 1]), 0, [0, 1, 2])
    for _ in range(2):
        tally.add_shape(torch.eye(5)[[3, 4]], torch.tensor([3, 4]), 1, [3, 4])
    scores = tally.summarise("parts", "abcde", "xy").scores
    first = (1 / 2 + 1 / 2 + 1) / 3
    assert scores["instance_miou"] == pytest.approx((first + 2) / 3)
    assert scores["class_miou"] == pytest.approx((first + 1) / 2)


def test_the_three_stages():
    model = GTSClassifier(2)
    recipe = named_recipe("paper", model)
    assert [(s.branches, s.epochs) for s in recipe.stages] == [
        ("points", 100),
        ("topology", 50),
        ("joint", 60),
    ]
    assert [s.epochs for s in recipe.with_epochs(21).stages] == [10, 5, 6]
    with pytest.raises(ValueError, match="at least 3"):
        recipe.with_epochs(2)
    heads, bodies = recipe.make_optimizer(model, recipe.stages[2]).param_groups
    assert (heads["lr"], bodies["lr"]) == (1e-3, 1e-5)
    assert len(heads["params"] + bodies["params"]) == len(list(model.parameters()))
    factors = [recipe.rate_factor(recipe.stages[0], done) for done in (9.9, 10, 25)]
    assert factors == pytest.approx([1, 0.6, 0.36])
    ablated = named_recipe("paper", GTSClassifier(2, topology_branch=False))
    assert [s.branches for s in ablated.stages] == ["points", "joint"]


def test_dgcnn_follows_a_cosine_and_has_no_stages():
    model = DGCNNClassifier(2)
    recipe = named_recipe("paper", model)
    (stage,) = recipe.stages
    rates = [stage.learning_rate * recipe.rate_factor(stage, done) for done in (0, 125, 250)]
    assert rates == pytest.approx([0.1, 0.0505, 1e-3])
    with pytest.raises(ValueError, match="only the GTS-CNN classifier"):
        Recipe((Stage(1, 1e-3, "points"),)).check_suits(model)


def test_augmentation():
    ones = torch.ones(2000, 2, 3)
    assert torch.equal(Augmentation()(ones), ones)
    for augmentation, bounds in (
        (Augmentation(1.5), (2 / 3, 1.5)),
        (Augmentation(1, 0.2), (0.8, 1.2)),
    ):
        moved = augmentation(ones)
        assert torch.equal(moved[:, 0], moved[:, 1])
        assert (moved.min().item(), moved.max().item()) == pytest.approx(bounds, abs=0.01)
    assert Augmentation(jitter=0.01)(ones).std().item() == pytest.approx(0.01, rel=0.05)
