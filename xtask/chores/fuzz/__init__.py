"""Feeds damaged copies of the samples to the real binary, and checks what it does with them."""
