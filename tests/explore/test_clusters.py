import numpy as np
import pytest
from scipy.sparse import csr_array

from spms.explore.clusters import NO_CLUSTER, art2a


def test_art2a_finds_planted_clusters_whatever_their_brightness():
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.repeat([0, 1, 2, 3], [60, 30, 10, 1]))
    shapes = np.array([[9, 4, 0, 0, 0], [0, 4, 9, 0, 0], [0, 0, 3, 9, 0], [0, 0, 0, 0, 9]])
    x = (shapes[truth] + rng.random((len(truth), 5))) * rng.lognormal(0, 2, (len(truth), 1))
    assert art2a(csr_array(x)).tolist() == np.where(truth == 3, NO_CLUSTER, truth).tolist()


@pytest.mark.parametrize(("cosine", "expected"), [(0.82, [0, 0]), (0.78, [NO_CLUSTER] * 2)])
def test_the_vigilance_is_a_cosine_of_0_8(cosine, expected):
    assert art2a(csr_array([[1, 0], [cosine, np.sqrt(1 - cosine**2)]])).tolist() == expected
