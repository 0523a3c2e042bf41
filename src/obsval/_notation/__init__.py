"""Times, targets, kernels and protocols as users write them."""
