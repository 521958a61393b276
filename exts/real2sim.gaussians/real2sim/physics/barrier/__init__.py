"""A vehicle into a rigid barrier: the test, its pulse, and fitting a material to one."""
