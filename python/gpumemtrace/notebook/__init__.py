"""Records a notebook's kernel, and shows the result in it. docs/notebooks.md is the guide."""
