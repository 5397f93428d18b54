"""Sets of devices or nodes, as the bits of a word."""

from schedlab_core.compiled.kernels import small_kernel


@small_kernel
def bit_count(word: int) -> int:
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count
