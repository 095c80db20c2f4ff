"""The magics and their controls. Only this package imports IPython and ipywidgets."""
