"""Numba recursions: arrays in, arrays out, and no knowledge of any model.

Shapes name their axes: B parameter vectors evaluated together, N states, T rows, U distinct transition
matrices, S segments. `matrices[matrix_of_row[t]]` governs the move from row t-1 to row t, and segment s
holds rows `bounds[s]` up to `bounds[s + 1]`.
"""
