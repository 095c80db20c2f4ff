"""The notebook's door. Only this package imports IPython and ipywidgets."""
