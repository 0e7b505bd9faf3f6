"""String order against R's `sort`."""

from rformula_nl.rcompat.collation import compute_collation_key


def test_compute_collation_key_orders_by_class_then_accent_then_case():
    expected = ["_x", "10", "9", "a", "A", "b", "B", "e", "é", "f"]
    assert sorted(["é", "B", "b", "f", "A", "a", "e", "9", "10", "_x"], key=compute_collation_key) == expected
