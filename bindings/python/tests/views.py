"""Views that the tests of several ops need."""

import torch


def shifted(tensor):
    """The same values, aligned to only one element."""
    return torch.cat([tensor.new_zeros(1), tensor.flatten()])[1:].view_as(tensor)
