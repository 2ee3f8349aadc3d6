"""A small neural network, with explicit backpropagation."""

from typing import Any, NamedTuple, override

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray

from .data import DataProblem
from .labels import encode_labels, find_labels
from .products import multiply_table, transpose_table
from .randomness import generate_uniforms
from .tables import append_ones


class _ForwardPass(NamedTuple):
    """The intermediate values of a forward pass. The examples are the last axis."""

    output_weights: Array
    activations: Array
    logits: Array  # Shifted so that each example's maximum is 0.


class Network(DataProblem):
    """A classifier with one layer of `hidden` tanh units and the mean cross-entropy loss.

    The weights and biases of both layers are packed into one vector w, row by row, with the biases
    as each layer's last column. Start from `initial()`, because zero is a saddle point. The other
    arguments are those of `Logistic`, but y may hold any number of labels.

    Example:
        >>> net = Network([[0, 1], [1, 0], [1, 1]], ["a", "b", "c"], hidden=4)
        >>> net.initial().shape
        (27,)
    """

    def __init__(
        self, X: Any, y: ArrayLike, hidden: int = 16, l2: float = 0, batch_size: int | None = None
    ) -> None:
        super().__init__(X, y, l2, batch_size)
        self.hidden = validation.check_integer("hidden", hidden)
        self.layers = (self.hidden, self.X.shape[1]), (len(self.labels), self.hidden + 1)
        self._hidden_weight_count = self.X.shape[1] * self.hidden
        self.dim = self._hidden_weight_count + (self.hidden + 1) * len(self.labels)
        self._unit_count = self.hidden + len(self.labels)
        # `initial` and `gradient` each hold about four arrays of this length at once.
        description = f"a network with {self.dim:,} weights"
        validation.check_memory_limit(
            4 * self.dim, "reduce hidden, or the number of X's columns", description
        )

    @override
    def _store_labels(self, y: ArrayLike) -> None:
        self.labels = find_labels(y)
        if len(self.labels) < 2:
            raise ValueError("y must hold at least two labels")
        # Regression targets have fractions, or nearly as many distinct values as examples.
        has_fractions = self.labels.dtype.kind == "f" and np.any(self.labels % 1)
        has_many_values = len(self.labels) > max(20, np.size(y) / 3)
        is_numeric = self.labels.dtype.kind in "iuf"
        if (len(self.labels) > 2 and has_fractions) or (has_many_values and is_numeric):
            raise ValueError(
                f"y must hold class labels, but its {len(self.labels)} different values look like "
                "measurements. Network does no regression. If they are labels, give them as text"
            )

    @override
    def _convert_features(self, X: Any) -> Any:
        return append_ones(super()._convert_features(X))  # The ones multiply the biases.

    @override
    def _convert_targets(self, y: ArrayLike) -> Array:
        return encode_labels(y, self.labels)

    def initial(self, seed: int = 0) -> Array:
        """Return random weights, each with variance 1 / (the number of its layer's inputs)."""
        assert self.dim is not None
        is_hidden_weight = np.arange(self.dim) < self._hidden_weight_count
        fan_in = np.where(is_hidden_weight, self.X.shape[1], self.hidden + 1)
        samples = generate_uniforms(0, validation.check_integer("seed", seed, minimum=0), self.dim)
        return np.asarray((2 * samples - 1) * np.sqrt(3 / fan_in))

    def accuracy(self, w: ArrayLike) -> ScalarOrArray:
        """Return the fraction of the examples that each point classifies correctly."""
        correct_count = self._compute_batch_mean(
            self._count_correct, np.asarray(w, dtype=float), None
        )
        return correct_count / len(self.y)

    def _count_correct(self, w: Array, X: Any, y: Array, batch_size: int) -> ScalarOrArray:
        is_correct: Array = self._run_forward_pass(w, X).logits.argmax(axis=-2) == y
        correct_count: ScalarOrArray = is_correct.sum(axis=-1)
        return correct_count

    def _run_forward_pass(self, w: Array, X: Any) -> _ForwardPass:
        stack_shape = w.shape[:-1]
        hidden_weights = w[..., : self._hidden_weight_count].reshape(*stack_shape, *self.layers[0])
        output_weights = w[..., self._hidden_weight_count :].reshape(*stack_shape, *self.layers[1])
        activations = np.tanh(multiply_table(hidden_weights, transpose_table(X)))
        logits = output_weights[..., :-1] @ activations + output_weights[..., -1:]
        shifted_logits = logits - logits.max(axis=-2, keepdims=True)
        return _ForwardPass(output_weights, activations, shifted_logits)

    def _encode_one_hot(self, y: Array) -> Array:
        one_hot: Array = y[..., None, :] == np.arange(len(self.labels))[:, None]
        return one_hot

    @override
    def _compute_loss(self, w: Array, X: Any, y: Array, batch_size: int) -> ScalarOrArray:
        logits = self._run_forward_pass(w, X).logits
        target_logit_sum = np.einsum("...ij,...ij", logits, self._encode_one_hot(y).astype(float))
        normalizers = np.exp(logits, out=logits).sum(axis=-2)
        total: ScalarOrArray = np.log(normalizers).sum(axis=-1) - target_logit_sum
        return total / batch_size

    @override
    def _compute_gradient(self, w: Array, X: Any, y: Array, batch_size: int) -> ScalarOrArray:
        output_weights, activations, logits = self._run_forward_pass(w, X)
        odds = np.exp(logits)
        d_logits = (odds / odds.sum(axis=-2, keepdims=True) - self._encode_one_hot(y)) / batch_size
        d_output = np.concatenate(
            [d_logits @ activations.mT, d_logits.sum(axis=-1, keepdims=True)], axis=-1
        )
        d_hidden = multiply_table(output_weights[..., :-1].mT @ d_logits * (1 - activations**2), X)
        flat_shape = *w.shape[:-1], -1
        flat_gradients = [d_hidden.reshape(*flat_shape), d_output.reshape(*flat_shape)]
        return np.concatenate(flat_gradients, axis=-1)
