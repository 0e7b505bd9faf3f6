"""Row blocks, Gram matrices and factorizations."""
