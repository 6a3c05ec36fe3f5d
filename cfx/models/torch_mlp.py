"""A ReLU network in PyTorch that fits like an estimator of scikit-learn's."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from cfx.seeding import GlobalSeeds


class _Perceptron(BaseEstimator):
    """cfx reads `network_`, which gives the probabilities or the prediction."""

    def __init__(
        self, hidden: Any, epochs: int, batch_size: int, learning_rate: float, random_state: int
    ) -> None:
        self.hidden, self.epochs, self.batch_size = hidden, epochs, batch_size
        self.learning_rate, self.random_state = learning_rate, random_state

    def _trained(self, X: Any, y: Any, outputs: int, loss: Any) -> Any:
        inputs, widths = _as_tensor(X), [X.shape[1], *self.hidden]
        self.n_features_in_ = X.shape[1]
        with GlobalSeeds(self.random_state).applied():
            network = torch.nn.Sequential()
            for width, onward in pairwise(widths):
                network.extend([torch.nn.Linear(width, onward), torch.nn.ReLU()])
            network.append(torch.nn.Linear(widths[-1], outputs))
            optimiser = torch.optim.Adam(network.parameters(), self.learning_rate)
            for _ in range(self.epochs):
                for batch in torch.randperm(len(inputs)).split(self.batch_size):
                    optimiser.zero_grad()
                    loss(network(inputs[batch]), y[batch]).backward()
                    optimiser.step()
        return network.double().eval()  # in which its line is sharp

    def _outputs(self, X: Any) -> np.ndarray:
        with torch.no_grad():
            return self.network_(torch.tensor(np.asarray(X, float))).numpy()


class TorchClassifier(ClassifierMixin, _Perceptron):
    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        network = self._trained(
            X, torch.tensor(codes), len(self.classes_), torch.nn.CrossEntropyLoss()
        )
        self.network_ = network.append(torch.nn.Softmax(dim=1)).eval()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self._outputs(X).argmax(axis=1)]


class TorchRegressor(RegressorMixin, _Perceptron):
    def fit(self, X: Any, y: Any) -> Self:
        self.network_ = self._trained(X, _as_tensor(y).reshape(-1, 1), 1, torch.nn.MSELoss())
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X)[:, 0]


def _as_tensor(values: Any) -> Any:
    return torch.tensor(np.asarray(values, np.float32))
