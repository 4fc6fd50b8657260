import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from phantoms import rician

from unrice import denoise

shapes = arrays.array_shapes(min_dims=2, max_dims=3, max_side=21).flatmap(
    lambda shape: st.sampled_from([shape, (*shape, 2)])
)
seeds = st.integers(0, 2**16)


@given(shapes, seeds, st.sampled_from(["u1", "i2", ">u2", "f2", "f4", "f8"]))
def test_any_shape_and_type_comes_back_in_that_shape_as_float32(shape, seed, dtype):
    result = denoise(rician(np.full(shape, 30), seed=seed).astype(dtype))
    assert (result.shape, result.dtype) == (shape, np.float32)
    assert result.min() >= 0


@given(shapes, seeds, st.floats(-12, 12))
def test_scaling_the_input_scales_the_output(shape, seed, power):
    noisy = rician(np.full(shape, 30), seed=seed)
    np.testing.assert_allclose(denoise(noisy * 10**power) / 10**power, denoise(noisy), atol=0.2)


@given(st.lists(st.floats(width=32), min_size=1, max_size=8), seeds, st.floats(0, 1))
def test_exactly_the_finite_voxels_stay_finite(oddities, seed, share):
    rng, values = np.random.default_rng(seed), rician(np.full((6, 7, 9), 30), seed=seed)
    odd = rng.random(values.shape) < share
    values[odd] = rng.choice(np.float32(oddities), odd.sum())
    np.testing.assert_array_equal(np.isfinite(denoise(values)), np.isfinite(values))
