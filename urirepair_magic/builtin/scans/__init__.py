"""From a PDF or a picture to lines of text, each with its place on the page."""
