"""The solids that a set of touches allows: one module for each shape prior."""
