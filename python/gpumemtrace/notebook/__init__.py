"""Records a notebook's kernel, and shows the result in it. docs/guides/notebooks.md is the guide."""
