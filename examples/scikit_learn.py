"""Trains a forest in scikit-learn, and saves it for `scikit_learn.rs`, which makes the same predictions.

python examples/scikit_learn.py forest.h5
cargo run --example scikit_learn -- forest.h5
"""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import serde_hdf5
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

# scikit-learn gives a leaf this number in place of a child.
NO_CHILD = -1


@dataclass
class Model:
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]
    trees: list[list[Any]]


def nodes_of(tree: Any) -> list[Any]:
    """Returns a tree as variants of the Rust enum `Node`."""
    nodes = []
    for index in range(tree.node_count):
        if tree.children_left[index] == NO_CHILD:
            node = serde_hdf5.variant("Leaf", tree.value[index, 0])
        else:
            node = serde_hdf5.variant(
                "Split",
                feature=tree.feature[index],
                threshold=tree.threshold[index],
                left=tree.children_left[index],
                right=tree.children_right[index],
            )
        nodes.append(node)
    return nodes


def main(path: str) -> None:
    images, labels = load_digits(return_X_y=True)
    training_images, test_images, training_labels, _ = train_test_split(images, labels, random_state=0)
    scaler = StandardScaler().fit(training_images)
    forest = RandomForestClassifier(30, min_samples_leaf=3, random_state=0)
    forest.fit(scaler.transform(training_images), training_labels)

    model = Model(scaler.mean_, scaler.scale_, [nodes_of(tree.tree_) for tree in forest.estimators_])
    probabilities = forest.predict_proba(scaler.transform(test_images))
    serde_hdf5.save(path, {"model": model, "images": test_images, "probabilities": probabilities})


if __name__ == "__main__":
    main(sys.argv[1])
