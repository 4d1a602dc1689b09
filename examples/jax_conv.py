"""Why is my first JAX convolution slow?"""

import time

import jax
import numpy as np


@jax.jit
def layer(images: jax.Array, filters: jax.Array) -> jax.Array:
    return jax.nn.relu(jax.lax.conv(images, filters, (1, 1), "SAME"))


random = np.random.default_rng(0)
images = jax.device_put(random.random((32, 64, 56, 56), np.float32)).block_until_ready()
filters = jax.device_put(random.random((64, 64, 3, 3), np.float32)).block_until_ready()

for step in range(6):
    start = time.perf_counter()
    layer(images, filters).block_until_ready()
    print(f"step {step}: {(time.perf_counter() - start) * 1e3:.3f} ms")
