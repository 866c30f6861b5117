"""The class of all figures. It is apart so that importing `pcntr.plot` does not import matplotlib."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """Shows itself in a notebook. pyplot would too, but it keeps every figure alive and picks a GUI."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
