"""Measuring a program: its cycles, its resources and its accuracy."""
