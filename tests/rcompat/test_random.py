"""`RRandom` against values printed by R 4.5."""

from numpy.testing import assert_allclose

import rformula_nl as rf


def test_rrandom_matches_r_across_consecutive_calls():
    # set.seed(7); runif(3); rnorm(3); sample(10); sample(1e5, 3, TRUE); sample(2e7, 3)
    random = rf.RRandom(7)
    assert_allclose(random.runif(3), [0.988909297855571, 0.397745453286916, 0.115697778761387], rtol=1e-13)
    assert_allclose(random.rnorm(3), [-1.477665405833172, 0.813416753990652, 1.912009302654941], rtol=1e-13)
    assert (random.sample(10) + 1).tolist() == [8, 10, 3, 6, 9, 2, 4, 7, 5, 1]
    assert (random.sample(10**5, 3, replace=True) + 1).tolist() == [41094, 44565, 77707]
    assert (random.sample(2 * 10**7, 3) + 1).tolist() == [14057346, 6543014, 16239787]
