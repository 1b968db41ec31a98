"""JAX trains a two-layer network for three steps on the GPU, and again on its CPU back end, which checks the result."""

import jax
import jax.numpy as jnp
import numpy as np

Weights = list[jax.Array]


def loss(weights: Weights, inputs: jax.Array, labels: jax.Array) -> jax.Array:
    scores = jnp.tanh(inputs @ weights[0]) @ weights[1]
    return -jnp.take_along_axis(jax.nn.log_softmax(scores), labels[:, None], axis=1).mean()


@jax.jit
def step(weights: Weights, inputs: jax.Array, labels: jax.Array) -> tuple[Weights, jax.Array]:
    value, gradients = jax.value_and_grad(loss)(weights, inputs, labels)
    return [weight - 0.5 * gradient for weight, gradient in zip(weights, gradients, strict=True)], value


def train(platform: str) -> list[np.ndarray]:
    """Returns the losses, and then the weights."""
    random, losses = np.random.default_rng(1), []
    inputs, *weights = (random.normal(size=shape).astype(np.float32) / 4 for shape in [(64, 32), (32, 48), (48, 16)])
    labels = random.integers(16, size=64, dtype=np.int32)
    weights, inputs, labels = jax.device_put((weights, inputs, labels), jax.devices(platform)[0])
    for _ in range(3):
        weights, value = step(weights, inputs, labels)
        losses.append(value)
    return [np.array(losses), *map(np.array, weights)]


# By default an MI300X rounds the factors to ten bits.
jax.config.update("jax_default_matmul_precision", "highest")
on_gpu, on_cpu = train("gpu"), train("cpu")
for result, expected in zip(on_gpu, on_cpu, strict=True):
    np.testing.assert_allclose(result, expected, atol=1e-5)
assert on_gpu[0][0] > on_gpu[0][1] > on_gpu[0][2]
print("ok")
