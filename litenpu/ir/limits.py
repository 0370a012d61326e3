"""How large a graph's maps and windows can be, from import to commands.

A command's coordinates have 16 bits, and its steps from pixel to pixel have 8.
"""

MAX_SIDE = 2**14
"""Rows, or columns, of a map."""
MAX_REACH = 2 * MAX_SIDE
"""Pixels that a layer's windows cover on a side, padding included."""
MAX_STEP = 255
"""A stride or a dilation."""
